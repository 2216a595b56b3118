"""Reads cases as JSON, and writes PyTorch's gradients and Adam trajectories."""
import json
import sys

import torch
import torch.nn.functional as F


def forward(weights, x):
    pairs = list(zip(weights[::2], weights[1::2]))
    for i, (w, b) in enumerate(pairs):
        if w.dim() == 4:
            x = F.max_pool2d(F.relu(F.conv2d(x, w, b, padding=2 if i == 0 else 0)), 2)
        else:
            x = x.flatten(1) @ w + b
            x = F.relu(x) if i < len(pairs) - 1 else x
    return x


def objective(case, weights):
    risks, terms = [], []
    for x, y in zip(case["X"], case["Y"]):
        x, y = torch.tensor(x).double().reshape(-1, *case["Input"]), torch.tensor(y).double()
        one = torch.ones((), dtype=torch.double, requires_grad=True)
        out = forward(weights, x) * one
        risk = F.cross_entropy(out, y.long()[:, 0]) if case["Classify"] else F.mse_loss(out, y)
        risks.append(risk)
        by = [one] if case["Method"] == "IRM" else weights
        terms.append(torch.cat([g.flatten() for g in torch.autograd.grad(risk, by, create_graph=True)]))
    risks, terms = torch.stack(risks), torch.stack(terms)
    penalty = {
        "ERM": 0,
        "IRM": terms.square().mean(),
        "REx": risks.var(correction=0),
        "IGA": terms.var(0, correction=0).sum(),
    }[case["Method"]]
    return risks.mean() + case["Penalty"] * penalty


answers = []
for case in json.load(sys.stdin):
    weights = [torch.tensor(w).double().reshape(s).requires_grad_() for w, s in zip(case["Weights"], case["Shapes"])]
    gradient = [g.flatten().tolist() for g in torch.autograd.grad(objective(case, weights), weights)]
    adam, losses = torch.optim.AdamW(weights, lr=0.001, weight_decay=0.1), []
    for _ in range(10):
        adam.zero_grad()
        loss = objective(case, weights)
        loss.backward()
        adam.step()
        losses.append(loss.item())
    answers.append({"Gradient": gradient, "Losses": losses})
json.dump(answers, sys.stdout)
