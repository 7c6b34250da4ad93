# An endless plane, unless there are tiles or a file. Lengths are in m.
tiles: {} # see rough.yaml
levels: 10
start_level: 2 # robots begin on the levels from 0 to this one
seed: 0
promote_above: 0.6 # a robot moves up if it crosses its tile, and covers this share of the commanded distance
demote_below: 0.4 # a robot moves down if it covers less than this share, or falls
shuffle: 0.0 # the chance that it moves to a random level instead
hardest_push: 0.2 # pushes weaken with the level, to this share on the hardest tiles
# Off flat ground, this share of the commands leads across the tile.
crossing: {chance: 0.7, vx: [0.35, 1.0], yaw_rate: [-0.4, 0.4]}

file: null # heights that take the place of the tiles. terrain=FILE sets it
cell: 0.05 # the distance between the file's points
height: 1.0 # the height that white stands for in a PNG
