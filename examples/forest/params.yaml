param_list:
- {name: trees, type: int, init_value: 20, min: 5, max: 400, scale: log}
- {name: depth, type: int, init_value: 5, min: 2, max: 16}
