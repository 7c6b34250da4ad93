defaults: [flat, _self_]
tiles: # each kind's share of the robots, and its size on the first and the last level
  flat: {share: 0.2, size: [0.0, 0.0]}
  slopes: {share: 0.05, size: [0.1, 0.5]} # the gradient
  noise: {share: 0.05, size: [0.02, 0.1]} # from the lowest bump to the highest
  blocks: {share: 0.1, size: [0.04, 0.2]} # the height of the highest block
  stairs_up: {share: 0.35, size: [0.04, 0.28]} # the height of a step
  stairs_down: {share: 0.25, size: [0.04, 0.28]}
