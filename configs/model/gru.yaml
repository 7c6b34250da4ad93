defaults: [mlp, _self_]
actor_memory: {cell: gru, layers: [64]}
critic_memory: {cell: gru, layers: [64]}
