"""C4.5 beside Weka's J48: how often they predict the same. Needs Java and Maven."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn import datasets

from benchmarks.harness import Row
from spallwatch.evaluation import paper1
from spallwatch.evaluation.results import RunOptions
from spallwatch.models.papers import c45
from spallwatch.models.papers.inputs import SIGNALS

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>spallwatch</groupId><artifactId>j48</artifactId><version>1</version>
<dependencies><dependency>
<groupId>nz.ac.waikato.cms.weka</groupId><artifactId>weka-stable</artifactId>
<version>3.8.6</version>
</dependency></dependencies></project>"""
TARGET = 0.99


def run(data: Path, quick: bool) -> Iterator[Row]:
    """Each row is predicted by trees that were grown without it."""
    bearing = paper1.bearing_1_1(data, RunOptions())
    tables = {
        f"Bearing1_1, {signal}": (bearing.table(names), paper1.stretches())
        for signal, names in SIGNALS.items()
    }
    for name in ("iris", "wine", "breast_cancer", "digits"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        tables[name.replace("_", " ")] = x, [f"c{label}" for label in y]

    folds = 2 if quick else 5
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(POM)
        fetch = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=."]
        subprocess.run(fetch, cwd=folder, check=True)
        for name, (x, labels) in tables.items():
            y, classes = np.array(labels), sorted(set(labels))
            fold = np.random.default_rng(0).permutation(len(y)) % folds
            same = 0
            for test in (fold == k for k in range(folds)):
                for part, rows in (("train", ~test), ("test", test)):
                    Path(folder, f"{part}.arff").write_text(_arff(x[rows], y[rows], classes))
                ours = c45.fit(x[~test], y[~test].tolist()).predict(x[test])
                same += sum(a == b for a, b in zip(ours, _j48(folder), strict=True))
            figure = f"{same:,} of {len(y):,} the same"
            yield Row(name, figure, "J48", target=f"{TARGET:.0%}", met=same >= TARGET * len(y))


def _arff(x: np.ndarray, y: np.ndarray, classes: list[str]) -> str:
    head = [f"@attribute x{column} numeric" for column in range(x.shape[1])]
    rows = [",".join([*map(repr, row), label]) for row, label in zip(x.tolist(), y, strict=True)]
    return "\n".join(
        ["@relation r", *head, f"@attribute y {{{','.join(classes)}}}", "@data", *rows]
    )


def _j48(folder: str) -> list[str]:
    call = ["java", f"-DWEKA_HOME={folder}", "-cp", "*", "weka.classifiers.trees.J48"]
    call += ["-t", "train.arff", "-T", "test.arff"]
    call += ["-classifications", "weka.classifiers.evaluation.output.prediction.CSV"]
    lines = subprocess.run(call, cwd=folder, check=True, capture_output=True, text=True).stdout
    return [line.split(",")[2].split(":")[1] for line in lines.splitlines() if line[:1].isdigit()]
