name: genesis
solver_iterations: 25
line_search_iterations: 50
