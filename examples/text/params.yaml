metric: eval_accuracy
budget: 6
param_list:
- {name: learning_rate, type: float, init_value: 5e-5, min: 1e-5, max: 1e-3}
- {name: per_device_train_batch_size, type: choice, init_value: 16, values: [8, 16, 32]}
- {name: weight_decay, type: float, init_value: 0, min: 0, max: 0.1}
