"""Simulated robots to rehearse on. They share a robot's figures with the trainer, but none of its control code."""
