import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_fitting_script_reproduces_the_coefficients():
    script = ROOT / "tools/fit_coefficients.py"
    printed = subprocess.check_output([sys.executable, script], text=True)
    assert printed == (ROOT / "engine/maths/coefficients.py").read_text()
