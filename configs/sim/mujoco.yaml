name: mujoco
solver_iterations: 4
line_search_iterations: 8
