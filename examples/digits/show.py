"""`show.py OUTPUTS.npz` draws the sample digits, each above the classifier's answer."""

import sys
from pathlib import Path

import numpy as np

SHADES = " .:+#"


def main() -> None:
    images = np.load(Path(__file__).parent / "samples.npz")["images"][:, 0]
    probabilities = np.load(sys.argv[1])["output_0"]
    shades = np.array(list(SHADES))[np.rint(images * (len(SHADES) - 1)).astype(int)]
    print()
    for row in shades.swapaxes(0, 1):
        print("".join(row.flat).rstrip())
    print()
    print("".join(f"{answer:^8}" for answer in probabilities.argmax(1)).rstrip())
    print("".join(f"{confidence:^8.1%}" for confidence in probabilities.max(1)).rstrip())


if __name__ == "__main__":
    main()
