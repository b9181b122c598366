metric: val_accuracy
param_list:
- {name: learning_rate, type: float, init_value: 1e-3, greater_than: 1e-4, lower_than: 0.1}
- {name: batch_size, type: int, init_value: 16, greater_than: 8, lower_than: 64, step: 8}
- {name: weight_decay, type: float, init_value: 0.01, greater_than: 1e-4, lower_than: 1}
- {name: label_smoothing, type: float, init_value: 0, greater_than: 0, lower_than: 0.3}
