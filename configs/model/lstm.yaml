defaults: [mlp, _self_]
actor_memory: {cell: lstm, layers: [64]}
critic_memory: {cell: lstm, layers: [64]}
