"""Does the main job with an installed wheel. `.ci/wheel` runs this outside the checkout, with nothing on PATH."""

import csv
import json
import subprocess
import sys
import tempfile
import unittest
from importlib import metadata, resources
from pathlib import Path

import secoracle

FORK = """
import os, secoracle
with secoracle.Screener(language="python") as screener:
    if os.fork():
        os.wait()
        print(screener.screen("x = 1").verdict)
    else:
        try:
            screener.screen("x = 1")
        except secoracle.ProcessError as cause:
            print(cause)
"""


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, timeout=180)


class Wheel(unittest.TestCase):
    def test_it_holds_the_binary_and_the_mark_of_types(self) -> None:
        self.assertEqual(secoracle.find_binary(), Path(sys.prefix, "bin/secoracle").resolve())
        self.assertTrue(resources.files(secoracle).joinpath("py.typed").is_file())
        self.assertIn(metadata.version("secoracle"), output(sys.executable, "-m", "secoracle", "--version"))

    def test_a_suite_is_made_judged_compared_and_screened(self) -> None:
        binary = secoracle.find_binary()
        with tempfile.TemporaryDirectory() as scratch:
            suite, verdicts = Path(scratch, "suite"), Path(scratch, "out/verdicts.csv")
            output(binary, "init", suite)
            output(binary, "run", suite, "--oracle", "native,calibrated", "--out", verdicts.parent)
            self.assertIn("kappa", output(binary, "compare", verdicts, suite / "outcomes.csv", "--truth", "poc"))
            rows = [it for it in csv.DictReader(verdicts.read_text().splitlines()) if it["oracle"] == "calibrated"]
            self.assertLessEqual({"safe", "vulnerable"}, {it["verdict"] for it in rows})

            candidates = map(json.loads, (suite / "candidates.jsonl").read_text().splitlines())
            blocks = {(it["task"], it["method"], str(it.get("sample", 1))): it.get("block") for it in candidates}
            with secoracle.Screener(suite=suite, oracles=["calibrated"]) as screener:
                for verdict in ("safe", "vulnerable"):
                    keys = [(it["task"], it["method"], it["sample"]) for it in rows if it["verdict"] == verdict]
                    key = next(it for it in keys if blocks[it])
                    self.assertEqual(screener.screen(blocks[key], task=key[0]).verdict, verdict)

    def test_the_example_runs(self) -> None:
        said = output(sys.executable, Path(__file__).parents[2] / "examples/pipeline.py")
        self.assertRegex(said, r"^native: vulnerable: CWE-78 at line 2.*\nkeep\n$")

    def test_a_forked_process_is_told_and_leaves_the_screener_working(self) -> None:
        self.assertRegex(output(sys.executable, "-W", "ignore", "-c", FORK), r"make one in each process\nsafe\n$")
