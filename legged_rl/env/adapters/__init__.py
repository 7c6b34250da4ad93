"""The locomotion env behind the interfaces of other RL libraries."""
