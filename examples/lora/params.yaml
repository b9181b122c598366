metric: eval_accuracy
budget: 6
param_list:
- {name: learning_rate, type: float, init_value: 5e-4, min: 1e-4, max: 2e-2}
- {name: lora_r, type: choice, init_value: 8, values: [4, 8, 16]}
- {name: lora_alpha, formula: 2 * lora_r}
- {name: weight_decay, type: float, init_value: 0, min: 0, max: 0.1, scale: log}  # not in the script
