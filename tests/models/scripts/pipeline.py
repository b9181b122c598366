"""A scikit-learn model, which is of no use without its scaler."""

import argparse
import pickle
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--score")
args = parser.parse_args()
x, y = load_wine(return_X_y=True)
if args.score:
    files = (Path(args.score, name) for name in ("scaler.pkl", "model.pkl"))
    scaler, model = (pickle.loads(file.read_bytes()) for file in files)
else:
    scaler = StandardScaler().fit(x[::2])
    model = LogisticRegression(C=args.lr).fit(scaler.transform(x[::2]), y[::2])
    Path("scaler.pkl").write_bytes(pickle.dumps(scaler))
    Path("model.pkl").write_bytes(pickle.dumps(model))
loss = log_loss(y[1::2], model.predict_proba(scaler.transform(x[1::2])))
print("again" if args.score else "eval_loss", loss)
