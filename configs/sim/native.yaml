name: native
solver_iterations: 4 # sweeps of Gauss-Seidel in each physics step
line_search_iterations: null # it has no line search
