# ruff: noqa: E402  # the parser comes first, so that finding its options is quick
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--learning-rate", type=float, default=0.5)
args = parser.parse_args()

import keras
import points

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(2, activation="softmax")])
model.compile(
    keras.optimizers.SGD(args.learning_rate),
    loss="sparse_categorical_crossentropy",
    metrics=["accuracy"],
)
model.fit(
    *points.make(128, 0),
    validation_data=points.make(97, 1),
    epochs=12,
    callbacks=[
        keras.callbacks.ModelCheckpoint("best.keras", monitor="val_loss", save_best_only=True),
        keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, logs: points.pause()),
    ],
)
