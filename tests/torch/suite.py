"""Runs PyTorch's own distributed_test.py on Gloo and, under TORCH_COLL=1, on coll. It fails if
coll fails a test that Gloo passes. Arguments are patterns of the tests' names."""

import copy
import fnmatch
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import types
import unittest

# It asks that DDP's log name the backend as the program did, which is "gloo".
OF_THE_NAME = "test_ddp_logging_data_cpu"


def load_tests(on_coll):
    # The suite's base class comes from a package that conda-forge lacks, and that it does not use.
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase, ACCEPT=False)
    from torch.testing._internal.distributed import distributed_test as suite
    if on_coll:
        import torch_coll
        find_events = suite.get_profiling_event
        barrier = suite.DistributedTest._DistTestBase._barrier

        def checking_barrier(self, *arguments, **named):
            if suite.dist.is_initialized():
                torch_coll.failed_ranks()  # raises on Gloo
            barrier(self, *arguments, **named)

        def events_of_coll(name, *arguments, **named):
            """The suite expects "gloo:send" where coll leaves "coll:send"."""
            events = list(map(copy.copy, find_events(name.replace("gloo:", "coll:"), *arguments,
                                                     **named)))
            for event in events:
                event.name = event.name.replace("coll:", "gloo:")
            return events

        suite.DistributedTest._DistTestBase._barrier = checking_barrier
        suite.get_profiling_event = events_of_coll

    class Forked(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        """Forking spares each rank of each test the import of PyTorch."""

        def setUp(self):
            super().setUp()
            self._start_processes(multiprocessing.get_context("fork").Process)

    Forked.setUpClass()
    return Forked


def run_backend(report, patterns):
    case, outcomes = load_tests(os.environ["TORCH_COLL"] == "1"), {}
    for name in unittest.defaultTestLoader.getTestCaseNames(case):
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns):
            result = unittest.TestResult()
            case(name).run(result)
            faults = [text for _, text in result.errors + result.failures]
            outcomes[name] = faults[0] if faults else "skipped" if result.skipped else "passed"
    with open(report, "w") as file:
        json.dump(outcomes, file)


def outcomes_of(backend, patterns):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        report = f"{folder}/report"
        variables = {"BACKEND": "gloo", "WORLD_SIZE": "3", "TEMP_DIR": folder, "TMPDIR": folder,
                     "TORCH_COLL": str(int(backend == "coll")), "SUITE_REPORT": report,
                     "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "COLL_NET": "lo"}
        if subprocess.run([sys.executable, os.path.abspath(__file__), *patterns], cwd=folder,
                          env={**os.environ, **variables}, stdout=log, stderr=log).returncode:
            log.seek(0)
            sys.exit(f"{log.read()[-5000:]}\nthe suite broke off on {backend}")
        with open(report) as file:
            outcomes = json.load(file)
    passed, skipped = (list(outcomes.values()).count(word) for word in ("passed", "skipped"))
    print(f"{backend}: {passed} passed, {len(outcomes) - passed - skipped} failed, "
          f"{skipped} skipped", flush=True)
    return outcomes


def main(patterns):
    gloo, coll = outcomes_of("gloo", patterns), outcomes_of("coll", patterns)
    wanted = [name for name in gloo if gloo[name] == "passed"]
    missed = [name for name in wanted if coll[name] != "passed"]
    faults = [name for name in missed if not (name == OF_THE_NAME and "gloo" in coll[name])]
    for name in faults:
        print(f"{name}: {coll[name]}")
    print(f"coll passes {len(wanted) - len(missed)} of the {len(wanted)} that Gloo passes"
          + (f", but not {', '.join(missed)}" if missed else ""))
    return bool(faults or not wanted)


if __name__ == "__main__":
    if "SUITE_REPORT" in os.environ:
        run_backend(os.environ["SUITE_REPORT"], sys.argv[1:])
    else:
        sys.exit(main(sys.argv[1:] or ["*"]))
