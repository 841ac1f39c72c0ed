"""How the package behaves among threads, signals and forks."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import wiremill


def command(program, *arguments):
    return [sys.executable, "-c", "import os, sys, wiremill\n" + textwrap.dedent(program), *arguments]


def run(program, *arguments, **options):
    done = subprocess.run(command(program, *arguments), capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def test_neither_importing_nor_a_small_job_starts_cuda(sample):
    program = """
        wiremill.flows(sys.argv[1])
        print("libcuda" in open("/proc/self/maps").read())
    """
    assert run(program, sample) == "False"


def test_other_threads_run_meanwhile(sample, pipe):
    # With the GIL held, the thread that feeds the pipe would never get its turn.
    program = """
        import threading
        data = open(sys.argv[1], "rb").read()
        def feed():
            with open(sys.argv[2], "wb", buffering=0) as pipe:
                for at in range(0, len(data), 4096):
                    pipe.write(data[at : at + 4096])
        threading.Thread(target=feed).start()
        print(wiremill.flows(sys.argv[2]) == wiremill.flows(data))
    """
    assert run(program, sample, pipe) == "True"


def test_threads_may_call_at_once(sample, device):
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(lambda n: wiremill.flows(sample, device=device, threads=1 + n % 2), range(8)))
    assert all(table == tables[0] for table in tables)


@pytest.mark.parametrize("sent_bytes", [10, 2_000_000], ids=["while opening", "while reading"])
@pytest.mark.parametrize("call", ["flows(sys.argv[1])", "stream_flows(sys.argv[1]).read_all()"])
def test_ctrl_c_interrupts(sample, pipe, sent_bytes, call):
    program = f"""
        try:
            wiremill.{call}
        except KeyboardInterrupt:
            print(wiremill.flows(sys.argv[2]).num_rows)
    """
    child = subprocess.Popen(
        command(program, pipe, sample),
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with pipe.open("wb") as endless:
        endless.write(sample.read_bytes()[:sent_bytes])
        endless.flush()
        child.send_signal(signal.SIGINT)
        assert int(child.communicate(timeout=60)[0]) == wiremill.flows(sample).num_rows


def test_a_forked_child_works_and_exits(generate, device):
    program = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        table = wiremill.flows(sys.argv[1], device=sys.argv[2])
        inherited = wiremill.FlowReader(sys.argv[1], device=sys.argv[2])
        if os.fork() == 0:
            try:
                next(inherited)
            except wiremill.UsageError:
                print(wiremill.flows(sys.argv[1], device="cpu") == wiremill.flows(sys.argv[1]) == table)
        else:
            print(os.wait()[1], inherited.read_all() == table)
    """
    assert run(program, generate("everyday", "--bytes=2e7"), device).split() == ["True", "0", "True"]


def test_the_interpreter_may_exit_in_the_middle_of_work(sample, pipe):
    program = """
        import threading
        unfinished = wiremill.stream_flows(sys.argv[1])
        threading.Thread(target=wiremill.flows, args=[sys.argv[2]], daemon=True).start()
        writer = open(sys.argv[2], "wb")
        print("done")
    """
    assert run(program, sample, pipe) == "done"


def test_the_interpreter_may_exit_while_arrow_reads_ahead(generate):
    program = """
        import pyarrow.dataset
        print(pyarrow.dataset.Scanner.from_batches(wiremill.stream_flows(sys.argv[1])).head(1).num_rows)
    """
    assert run(program, generate("probes", "--bytes=5e7")) == "1"


def test_threads_may_share_a_reader(generate):
    reader = wiremill.FlowReader(generate("probes", "--bytes=2e7"))
    with ThreadPoolExecutor(4) as pool:
        rows = sum(pool.map(lambda _: sum(batch.num_rows for batch in reader), range(4)))
    assert rows == reader.stats["flows"] > 200_000


def test_a_stream_needs_no_more_memory_for_a_longer_capture(generator):
    program = """
        import resource
        print(sum(batch.nbytes for batch in wiremill.stream_flows("-")) // 1024)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """

    def kibibytes(seconds):
        line = [generator, "probes", "-", f"--seconds={seconds}", "--rate=1000"]
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as feed:
            return map(int, run(program, stdin=feed.stdout).split())

    short_table, short_peak = kibibytes(4000)
    long_table, long_peak = kibibytes(8000)
    assert long_peak - short_peak < (long_table - short_table) / 20
