"""What is special about each framework, outside the trial. Inside it, see runtime/frameworks/.

Other source names none of them: it loops over `FRAMEWORKS`, and asks what `Framework` declares.
"""

from autoft.frameworks.contract import Framework
from autoft.frameworks.keras import Keras
from autoft.frameworks.lightning import Lightning
from autoft.frameworks.transformers import Transformers

__all__ = ["FRAMEWORKS", "Framework"]

FRAMEWORKS: tuple[Framework, ...] = (Transformers(), Lightning(), Keras())
