"""Times `holdfast mechanics solve` beside FEniCS, each on one core.

Usage: versus_fenics.py HOLDFAST t10k-images-idx3-ubyte.gz

FEniCS gets two quadratic triangles for each pixel, and the whole load in one
Newton solve from the uniform stretch. It runs with its default settings, and
then tuned: the fewest quadrature points, a loose tolerance, native code and its
fastest direct solver. Compiling its forms is not counted, but Holdfast's start
and file reading are.
"""

import gzip
import os
import subprocess
import sys
import tempfile
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", GOMAXPROCS="1")

import dolfin as df
import numpy as np

SIDE, CONTRAST, POISSON = 28, 100, 0.3
FENICS_SAMPLES, HOLDFAST_SAMPLES = 8, 400


def fenics(blocks, tuned):
    """Returns the equibiaxial energies, and the seconds that each took."""
    df.set_log_level(df.LogLevel.ERROR)
    if tuned:
        df.parameters["form_compiler"].update({"quadrature_degree": 2, "cpp_optimize_flags": "-O3 -march=native"})
    mesh = df.RectangleMesh(df.Point(0, 0), df.Point(SIDE, SIDE), SIDE, SIDE)
    space = df.VectorFunctionSpace(mesh, "P", 2)
    modulus = df.Function(df.FunctionSpace(mesh, "DG", 0))
    x, y = modulus.function_space().tabulate_dof_coordinates().astype(int).T
    stretch = df.interpolate(df.Expression(("x[0] / 2 - 7", "x[1] / 2 - 7"), degree=1), space)
    held = [
        df.DirichletBC(space.sub(axis), move, f"near(x[{axis}], {edge})")
        for axis in (0, 1)
        for edge, move in ((0, -7), (SIDE, 7))
    ]

    u = df.Function(space)
    F = df.Identity(2) + df.grad(u)
    J = df.det(F)
    mu, lam = 1 / (2 * (1 + POISSON)), POISSON / ((1 + POISSON) * (1 - 2 * POISSON))
    energy = modulus * (mu / 2 * (df.inner(F, F) - 2 - 2 * df.ln(J)) + lam / 2 * ((J * J - 1) / 2 - df.ln(J))) * df.dx
    force = df.derivative(energy, u)
    solver = df.NonlinearVariationalSolver(df.NonlinearVariationalProblem(force, u, held, df.derivative(force, u)))
    if tuned:
        solver.parameters["newton_solver"].update({"linear_solver": "mumps", "relative_tolerance": 1e-3})

    def solve(block):
        modulus.vector()[:] = block[SIDE - 1 - y, x]
        u.assign(stretch)
        solver.solve()
        return df.assemble(energy)

    solve(blocks[0])
    start = time.perf_counter()
    energies = [solve(block) for block in blocks]
    return np.array(energies), (time.perf_counter() - start) / len(blocks)


def holdfast(program, blocks):
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, blocks)
        start = time.perf_counter()
        done = subprocess.run([program, "mechanics", "solve", file.name], check=True, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    return np.loadtxt(done.stdout.splitlines(), delimiter=",", skiprows=1)[:, 1], seconds / len(blocks)


def main(program, path):
    with gzip.open(path) as file:
        bitmaps = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, SIDE, SIDE)
    blocks = bitmaps[:HOLDFAST_SAMPLES] / 255 * (CONTRAST - 1) + 1
    ours, our_seconds = holdfast(program, blocks)
    print(f"Holdfast: {1000 * our_seconds:.1f} ms a sample")
    for name in ("default", "tuned"):
        theirs, seconds = fenics(blocks[:FENICS_SAMPLES], name == "tuned")
        gap = np.abs(theirs / ours[:FENICS_SAMPLES] - 1).max()
        print(f"FEniCS, {name}: {1000 * seconds:.0f} ms, {seconds / our_seconds:.0f} times as long; energies within {gap:.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
