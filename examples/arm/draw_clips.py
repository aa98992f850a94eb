"""Writes the example's clips, in which the tip of the arm traces figures. They stand in for your own recordings."""

from pathlib import Path

import numpy as np

LINK, FPS, SECONDS = 0.3, 15, 4
TIME = np.arange(FPS * SECONDS + 1) / FPS
TURN = 2 * np.pi * TIME / SECONDS

# The tip as x + iz, and the side to which the elbow bends.
FIGURES = {
    "clips/circle": (0.37 + 0.17 * np.exp(2j * TURN), 1),
    "clips/circle_back": (0.37 + 0.17 * np.exp(-2j * TURN), -1),
    "clips/eight": (0.38 + 0.1 * np.sin(2 * TURN) + 0.3j * np.sin(TURN), 1),
    "clips/hammer": (0.4 - 0.15j + 0.15j * np.cos(3 * TURN), -1),
    "clips/punch": (0.39 + 0.05j - 0.18 * np.cos(2 * TURN), 1),
    "clips/sweep": (0.55 * np.exp(1.2j * np.sin(TURN)), -1),
    "clips/wave": (0.12 + 0.48j + 0.18 * np.sin(3 * TURN), 1),
    "clips/wipe": (0.18 - 0.42j + 0.2 * np.sin(2 * TURN), -1),
    "held_out/diagonal": (0.35 + (0.08 + 0.3j) * np.sin(2 * TURN), -1),
    "held_out/high_circle": (0.25 + 0.3j + 0.15 * np.exp(-2j * TURN), 1),
    "held_out/low_eight": (0.3 - 0.25j + 0.16 * np.sin(TURN) + 0.1j * np.sin(2 * TURN), 1),
    "held_out/spiral": (0.38 + 0.045 * TIME * np.exp(3j * TURN), -1),
}

if __name__ == "__main__":
    for name, (tip, side) in FIGURES.items():
        elbow = side * 2 * np.arccos(np.abs(tip) / (2 * LINK))
        file = Path(__file__).parent / f"{name}.csv"
        file.parent.mkdir(exist_ok=True)
        table = np.column_stack([TIME, np.angle(tip) - elbow / 2, elbow])
        np.savetxt(file, table, "%.4f", ",", header="time,shoulder,elbow", comments="")
