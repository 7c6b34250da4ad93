# As rough, with a depth camera and foot contact sensors.
extends: rough
name: vision

camera:
  position: [0.27, 0.0, 0.03] # in the base's frame
  pitch: 0.75 # rad, downwards
  field_of_view: [1.52, 1.01] # rad, across and up: 87 by 58 degrees
  width: 16
  height: 12
  range: [0.15, 2.0]
  frame_rate: 12.5 # the control rate divided by a whole number
  latency: [0.02, 0.08] # s, from exposure to policy. Uniform, for each frame
  noise: 0.02 # half-width of uniform noise, as a share of the depth
  dropout: 0.01 # share of the pixels without a reading

observations:
  actor:
    foot_contact: {}

recipe:
  cpu: {model.convolutions: []}
student:
  model.convolutions: []
  iterations: 2000
  terrain.shuffle: 0.2 # or its first falls would send it to the lowest level for long
