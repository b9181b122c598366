# The starting values are the Trainer's defaults, but for the batch.
metric: eval_accuracy
param_list:
- {name: learning_rate, type: float, init_value: 5.0e-5, greater_than: 1.0e-5, lower_than: 1.0e-2, scale: log}
- {name: per_device_train_batch_size, type: choice, init_value: 32, values: [16, 32, 64, 128]}
- {name: warmup_steps, type: float, init_value: 0, greater_than: 0, lower_than: 0.5, scale: linear}
- {name: weight_decay, type: float, init_value: 0, greater_than: 0, lower_than: 0.3, scale: linear}
- {name: label_smoothing_factor, type: float, init_value: 0, greater_than: 0, lower_than: 0.3, scale: linear}
- {name: adam_epsilon, type: float, init_value: 1.0e-8, greater_than: 1.0e-9, lower_than: 1.0e-3, scale: log}
