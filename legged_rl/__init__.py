"""Train legged robots with teacher-student PPO, and export the policy."""
