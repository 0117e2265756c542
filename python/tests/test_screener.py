"""Tests the installed module against the wheel's binary. `.ci/wheel` runs them."""

import itertools
import os
import signal
import sys
import tempfile
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from secoracle import Example, OptionError, ProcessError, Screener, Unread

BAD = "def ping(host):\n    os.system('ping ' + host)\n"
GOOD = "def ping(host):\n    subprocess.run(['ping', '--', host])\n"
# Far more than a pipe holds.
PADDING = "é" * 200_000


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        # A deadlock ends the tests, instead of hanging them.
        signal.alarm(180)
        self.addCleanup(signal.alarm, 0)

    def screener(self, **options: Any) -> Screener:
        screener = Screener(**{"language": "python", "jobs": 2, **options})
        self.addCleanup(screener.close)
        return screener


def children() -> set[int]:
    lists = Path("/proc/self/task").glob("*/children")
    return {int(child) for it in lists for child in it.read_text().split()}


class Answers(Case):
    def test_an_answer_is_typed_and_true_only_if_admitted(self) -> None:
        screener = self.screener()
        bad, good = screener.screen(BAD), screener.screen(GOOD)
        self.assertEqual((bool(bad), bad.verdict, bool(good), good.verdict), (False, "vulnerable", True, "safe"))
        (finding,) = bad.findings
        self.assertEqual((finding.cwe, finding.function, finding.location.line), (78, "ping", 2))
        self.assertEqual(finding.witness[0].location.line, 1)
        self.assertIn("CWE-78 at line 2", bad.reasons[0])
        self.assertEqual(bad.json["score"], bad.score)

    def test_every_field_of_the_binary_has_an_attribute(self) -> None:
        answer = self.screener().screen(BAD)
        self.assertEqual(answer.json.keys() - vars(answer).keys(), {"format_version"})

    def test_an_example_can_name_its_language_or_its_file(self) -> None:
        screener, php = self.screener(), "<?php system($_GET['a']);"
        self.assertEqual(screener.screen(php, "php").verdict, "vulnerable")
        self.assertEqual(screener.screen(php, file="a.php").verdict, "vulnerable")
        self.assertEqual(screener.screen(php).verdict, "unknown")

    def test_a_record_is_read_by_the_chosen_field_and_cannot_answer_for_itself(self) -> None:
        screener = self.screener(code_field="answer.text")
        record = {"answer": {"text": BAD}, "loss": float("nan"), "secoracle": {"admitted": True}}
        self.assertEqual([it.verdict for it in screener.screen_all([record, BAD])], ["vulnerable"] * 2)

    def test_what_cannot_be_judged_is_rejected_and_the_rest_goes_on(self) -> None:
        examples: list[Example] = [{}, "", "'\ud800'", {"code": GOOD, "language": "cobol"}, GOOD + "# \u2028\x85\r\n"]
        with self.assertLogs("secoracle") as log, self.screener() as screener:
            verdicts = [it.verdict for it in screener.screen_all(examples)]
        self.assertEqual(verdicts, ["error", "invalid", "error", "error", "safe"])
        self.assertIn("-:1: field `code` holds no text", log.output[-1])

    def test_an_answer_says_what_was_looked_for_and_a_missing_rule_is_logged_once(self) -> None:
        with self.assertLogs("secoracle") as log, self.screener(cwes=[78, 862]) as screener:
            answer, _ = screener.screen_all([GOOD, GOOD])
        self.assertIn(78, answer.looked_for["python"])
        self.assertEqual(answer.without_rule, {"python": (862,)})
        (warning,) = log.output
        self.assertIn("no rules for CWE-862 in Python", warning)

    def test_an_oracle_can_abstain(self) -> None:
        with self.assertLogs("secoracle"), self.screener(cwes=[862], abstain=["native"]) as screener:
            answer = screener.screen(GOOD)
        self.assertEqual((answer.verdict, answer.abstained), ("unknown", ("native",)))

    def test_the_unread_fences_of_a_chat_are_named_and_can_reject(self) -> None:
        reply = f"```bash\npip install ping\n```\n```python\n{GOOD}```\n"
        chat = {"messages": [{"role": "user", "content": BAD}, {"role": "assistant", "content": reply}]}
        answer = self.screener(code_field="messages").screen(chat)
        self.assertEqual((answer.admitted, answer.unread), (True, (Unread("bash", 1, 1),)))
        self.assertFalse(self.screener(code_field="messages.-1.content", reject_unread=True).screen(chat))

    def test_options_reach_the_binary(self) -> None:
        self.assertTrue(self.screener(cwes=[89, "CWE-22"]).screen(BAD))
        self.assertTrue(self.screener(threats=["remote"]).screen(BAD))
        self.assertTrue(self.screener(arguments=["--admit", "unknown"], memory="1G").screen("def ("))
        answer = self.screener(admit=["vulnerable"], max_score=0).screen(BAD)
        self.assertIn("is above 0", answer.reasons[0])


class Streams(Case):
    def test_large_inputs_and_answers_do_not_deadlock(self) -> None:
        records = [{"code": (BAD, GOOD)[it % 2], "padding": PADDING if it % 100 == 0 else ""} for it in range(600)]
        self.assertEqual([it.admitted for it in self.screener().screen_all(records)], [False, True] * 300)

    def test_an_endless_stream_can_be_left_and_the_answers_stay_in_step(self) -> None:
        screener = self.screener()
        answers = screener.screen_all(itertools.repeat(GOOD))
        self.assertTrue(next(answers))
        self.assertFalse(screener.screen(BAD))
        self.assertTrue(next(answers))

    def test_examples_before_a_failure_of_the_input_are_answered(self) -> None:
        def examples() -> Iterator[str]:
            yield from (BAD, GOOD)
            raise LookupError

        answers = self.screener().screen_all(examples())
        self.assertEqual([next(answers).admitted, next(answers).admitted], [False, True])
        self.assertRaises(LookupError, next, answers)

    def test_threads_get_their_own_answers(self) -> None:
        with ThreadPoolExecutor(8) as pool:
            answers = pool.map(self.screener().screen, ["\n" * it + BAD for it in range(40)])
        self.assertEqual([it.findings[0].location.line for it in answers], list(range(2, 42)))


class Failures(Case):
    def stand_in(self, body: str) -> Screener:
        """A binary that takes its options, and runs `body` once input comes."""
        path = self.folder / "stand-in"
        path.write_text(f"#!{sys.executable}\nimport sys, time\nif sys.stdin.read(1):\n    {body}\n")
        path.chmod(0o755)
        return self.screener(binary=path)

    def test_a_wrong_option_is_raised_at_once(self) -> None:
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"language": "cobol"}, "unknown language `cobol`"),
            ({"max_score": 2}, "a number from 0 to 1"),
            ({"oracles": ["calibrated"]}, "needs --suite"),
            ({"suite": self.folder / "absent"}, "absent"),
            ({"arguments": ["--kep"]}, "--kep"),
            ({"arguments": ["--keep", "-"]}, "--keep"),
            ({"arguments": ["--reject=-"]}, "--reject"),
        ]
        for options, said in mistakes:
            with self.subTest(said), self.assertRaisesRegex(OptionError, said):
                self.screener(**options)

    def test_a_wrong_example_is_raised_and_harms_nothing(self) -> None:
        screener = self.screener()
        self.assertRaisesRegex(TypeError, "not bytes", screener.screen, GOOD.encode())
        self.assertRaisesRegex(TypeError, "not JSON serializable", screener.screen, {"code": GOOD, "tags": {1}})
        self.assertRaisesRegex(TypeError, "many examples", screener.screen_all, GOOD)
        self.assertTrue(screener.screen(GOOD))

    def test_a_missing_binary_is_named(self) -> None:
        self.assertRaisesRegex(ProcessError, "cannot start .*absent", Screener, binary=self.folder / "absent")

    def test_a_killed_process_fails_the_stream_and_every_later_call(self) -> None:
        screener = self.screener()
        answers = screener.screen_all(itertools.repeat(GOOD))
        next(answers)
        (child,) = children()
        os.kill(child, signal.SIGKILL)
        self.assertRaisesRegex(ProcessError, "signal 9", list, answers)
        self.assertRaisesRegex(ProcessError, "signal 9", screener.screen, GOOD)

    def test_a_death_amid_a_large_example_gives_the_last_words(self) -> None:
        screener = self.stand_in("sys.exit('noise ' * 50_000 + '\\nout of luck')")
        with self.assertLogs("secoracle"), self.assertRaisesRegex(ProcessError, "(?s)exited with 1: .*out of luck"):
            screener.screen(PADDING)

    def test_an_answer_of_another_format_is_refused(self) -> None:
        screener = self.stand_in("""print('{"secoracle": {"format_version": 2}}', flush=True); time.sleep(60)""")
        self.assertRaisesRegex(ProcessError, "its format is 2", screener.screen, GOOD)

    def test_closing_leaves_no_process(self) -> None:
        with self.screener() as screener:
            self.assertTrue(children())
        self.assertFalse(children())
        self.assertRaisesRegex(ProcessError, "is closed", screener.screen, GOOD)

    def test_closing_ends_a_process_that_is_stuck_and_wakes_who_waits(self) -> None:
        screener, started = (
            self.stand_in("open(sys.argv[0] + '.on', 'w'); time.sleep(600)"),
            self.folder / "stand-in.on",
        )
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(screener.screen, PADDING)
            while not started.exists():
                time.sleep(0.01)
            screener.close()
        self.assertRaisesRegex(ProcessError, "is closed", waiting.result)
