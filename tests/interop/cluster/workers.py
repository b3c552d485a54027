"""Workers of one pipeline, and what `weir cluster` says of them."""
import json
import signal
import subprocess

from harness import PATIENCE, eventually


class Workers:
    """They run pipeline.conf in the harness's folder, and log to the files worker-N.log there."""

    def __init__(self, weir, url, conf=None):
        self.weir, self.url, self.started = weir, url, []
        if conf is not None:
            weir.write("pipeline.conf", conf)

    def start(self, *arguments, url=None, path="pipeline.conf", launcher=(), **options):
        """The process has its `log` as a function."""
        name = f"worker-{len(self.started) + 1}.log"
        with open(self.weir.folder / name, "ab") as log:
            process = subprocess.Popen([*launcher, self.weir.program, "run", path, "--cluster", url or self.url,
                                        *map(str, arguments)], cwd=self.weir.folder, stdin=subprocess.DEVNULL,
                                       stderr=log, **options)
        process.log = lambda: self.weir.text(name)
        self.started.append(process)
        self.weir.started.append(process)
        return process

    def stop(self, *processes):
        for process in processes:
            eventually(lambda: process.log() or process.poll() is not None, "the worker to begin")
            process.send_signal(signal.SIGTERM)
        self.wait(*processes)

    def wait(self, *processes, exit=0):
        for process in processes:
            assert process.wait(PATIENCE) == exit, self.logs()

    def run(self, count, *arguments, exit=0):
        """Runs a pipeline that ends."""
        processes = [self.start(*arguments) for _ in range(count)]
        self.wait(*processes, exit=exit)
        return processes

    def logs(self):
        return "".join(f"== worker {n + 1}\n{process.log()}" for n, process in enumerate(self.started))

    def command(self, action, **options):
        return self.weir.command("cluster", action, "pipeline.conf", "--cluster", self.url, **options)

    def status(self):
        """None before the first worker, and while JetStream does not answer."""
        done = subprocess.run([self.weir.program, "cluster", "status", "pipeline.conf", "--cluster", self.url],
                              cwd=self.weir.folder, capture_output=True)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def when(self, condition, what):
        """The first status that meets it."""
        def met():
            status = self.status()
            return status and condition(status) and status

        try:
            return eventually(met, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.status()}\n{self.logs()}") from None

    def settled(self, count):
        """Waits until so many workers run every task between them, and each has its share."""
        def is_even(status, part):
            shares = [sum(task["part"] == part["name"] for task in worker["tasks"]) for worker in status["workers"]]
            return sum(shares) == part["tasks"] and max(shares) - min(shares) <= 1

        return self.when(lambda status: len(status["workers"]) == count and
                         all(is_even(status, part) for part in status["parts"]), f"{count} workers to settle")


def named(items, name):
    return next(item for item in items if item["name"] == name)


def holder(status, part, shard=0):
    """The machine of the worker that runs a task."""
    return next(worker["machine"] for worker in status["workers"]
                if any((task["part"], task["shard"]) == (part, shard) for task in worker["tasks"]))
