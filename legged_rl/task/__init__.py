"""What a task is made of: terms, commands, motors, randomisation and curricula. None of it holds a simulator."""
