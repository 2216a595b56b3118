"""Writes the recordings, with Python's wave module and SciPy."""
import wave

import numpy as np
from scipy.io import wavfile

ramp = (np.arange(50) - 25) / 32
frames = np.stack([ramp, -ramp], 1)
for name, samples in {"u8": (frames * 128 + 128).astype("u1"), "s16": (frames * 2**15).astype("i2"), "s32": (frames * 2**31).astype("i4"),
                      "f32": frames.astype("f4"), "f64": frames}.items():
    wavfile.write(f"{name}.wav", 8000, samples)
with wave.open("s24.wav", "wb") as out:
    out.setparams((2, 3, 8000, 0, "NONE", ""))
    out.writeframes(b"".join(int(x * 2**23).to_bytes(3, "little", signed=True) for x in frames.ravel()))
