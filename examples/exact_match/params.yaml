metric: exact_match
eval: python eval.py --adapter {model}
test: python eval.py --adapter {model} --split test
n_trials: 4
param_list:
- {name: lr, type: float, init_value: 3e-4, min: 1e-4, max: 3e-2}
- {name: rank, type: choice, init_value: 8, values: [4, 8, 16]}
