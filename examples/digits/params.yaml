metric: val_accuracy
param_list:
- {name: learning_rate, type: float, init_value: 1e-3, min: 1e-4, max: 0.1}
- {name: batch_size, type: int, init_value: 16, min: 8, max: 64, step: 8}
- {name: weight_decay, type: float, init_value: 0.01, min: 1e-4, max: 1}
- {name: label_smoothing, type: float, init_value: 0, min: 0, max: 0.3}
