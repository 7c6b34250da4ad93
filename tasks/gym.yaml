# Any Gymnasium env. The learner's settings for it are in configs/preset/gym/.
name: gym
id: CartPole-v1 # or module:Name-v0, to import the module that registers it
arguments: {} # for gymnasium.make_vec
episodes: 100 # of the evaluation
