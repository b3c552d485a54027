"""A model of a disk, fed by shim.c, that gives what a crash at any moment could leave on it.

It promises only what POSIX does. A write lasts once its file has been synced, and a name once its folder has. Until
then a power cut may keep or lose each on its own. A tree is a dict from names to bytes or further trees.
"""
import copy
import functools
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


def preload_shim(folder, name="shim"):
    """Builds a shim, and gives the environment that loads it."""
    subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-O1", "-shared", "-fPIC", "-o", folder / "shim.so",
                    Path(__file__).parent / f"{name}.c", "-ldl"], check=True)
    return {"LD_PRELOAD": str(folder / "shim.so"),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def read_tree(folder):
    return {path.name: read_tree(path) if path.is_dir() else path.read_bytes() for path in folder.iterdir()
            if not path.is_socket()}


def write_tree(folder, tree):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in tree.items():
        if isinstance(content, dict):
            write_tree(folder / name, content)
        else:
            (folder / name).write_bytes(content)


@functools.cache
def source_lines(module, offset):
    """The functions and lines at an address, innermost first."""
    lines = subprocess.run(["addr2line", "-fise", module, hex(offset)], capture_output=True, text=True,
                           check=True).stdout.splitlines()
    return [(function, line.split()[0]) for function, line in zip(lines[::2], lines[1::2])]


def call_site(callers):
    """Where an fsync was asked for: the first caller that is more than a wrapper around it."""
    for module, offset in zip(callers[::2], callers[1::2]):
        for function, line in source_lines(module, offset):
            if "sync" not in function and "fcntl" not in function:
                return f"{function} ({line})"
    raise AssertionError(f"no call site among {callers}")


class Node:
    """A file or a folder, whatever its name."""

    def __init__(self, is_folder):
        self.is_folder = is_folder


@dataclass(frozen=True)
class Step:
    kind: str
    node: Node  # whose fsync makes this step last
    offset: int = 0
    data: bytes = b""
    names: tuple = ()  # of (folder, name, node or None)
    site: str = ""

    def apply(self, contents):
        for folder, name, node in self.names:
            contents.setdefault(folder, {})[name] = node
        if self.kind in ("write", "truncate"):
            old = contents.get(self.node, b"")
            rest = old[self.offset + len(self.data):] if self.kind == "write" else b""
            contents[self.node] = old[:self.offset].ljust(self.offset, b"\0") + self.data + rest


def contents_after(steps):
    contents = {}
    for step in steps:
        step.apply(contents)
    return contents


class Disk:
    def __init__(self, tree):
        """A disk on which the tree is durable."""
        self.start = []
        self.root = self.plant(tree)
        self.steps = []

    def plant(self, content):
        node = Node(isinstance(content, dict))
        if node.is_folder:
            names = tuple((node, name, self.plant(child)) for name, child in content.items())
            self.start.append(Step("create", node, names=names))
        else:
            self.start.append(Step("write", node, data=content))
        return node

    def tree(self, steps=None):
        """What the steps leave; by default all of them, as after a kill."""
        contents = contents_after(self.start + (self.steps if steps is None else steps))

        def grow(node):
            if not node.is_folder:
                return contents.get(node, b"")
            return {name: grow(child) for name, child in sorted(contents.get(node, {}).items()) if child}
        return grow(self.root)

    def until(self, count):
        """The disk after its first steps."""
        earlier = copy.copy(self)
        earlier.steps = self.steps[:count]
        return earlier

    def moments(self):
        return [self.until(count) for count in range(len(self.steps) + 1)]

    def record(self, folder, trace, run):
        """Puts the tree in the folder, and adds the steps that `run` leaves in the file `trace`."""
        write_tree(folder, self.tree())
        contents, nodes = contents_after(self.start + self.steps), {}

        def number(node, path):
            nodes[path.stat().st_ino] = node
            for name, child in contents.get(node, {}).items() if node.is_folder else ():
                if child:
                    number(child, path / name)
        number(self.root, folder)

        result = run()
        for kind, *words in (line.split() for line in trace.read_text().splitlines() if line):
            fields = [bytes.fromhex(word[1:]) if word[0] == "x" else int(word) for word in words]
            if fields and fields[0] in nodes:
                self.steps.append(parse(kind, nodes[fields[0]], fields[1:], nodes, contents))
                self.steps[-1].apply(contents)
        assert self.tree() == read_tree(folder), "weir changed the disk by a call that the shim does not record"
        return result

    def keepers(self):
        """Each change, with the call sites whose fsyncs have made it last."""
        sites, result = {}, []
        for step in reversed(self.steps):
            if step.kind == "fsync":
                sites[step.node] = sites.get(step.node, frozenset()) | {step.site}
            elif step.kind == "failed-fsync" and not step.node.is_folder:
                sites[step.node] = frozenset()  # Linux takes the pages for written, so no later fsync saves them
            elif step.kind != "failed-fsync":
                result.append((step, sites.get(step.node, frozenset())))
        return result[::-1]

    def power_cut(self, rng=None):
        """Loses all that is not synced or, given a random generator, any part of it."""
        kept = []
        for step, sites in self.keepers():
            if sites or (rng and rng.random() < 0.5):
                kept.append(step)
            elif rng and step.kind == "write":
                torn = step.data[:rng.randrange(len(step.data))]
                with_hole = torn.ljust(len(step.data), b"\0")
                kept.append(Step("write", step.node, step.offset, rng.choice([torn, with_hole])))
        return self.tree(kept)

    def power_cut_without(self, site):
        """Loses just what would not be synced if the fsync at this site did nothing."""
        return self.tree([step for step, sites in self.keepers() if sites != {site}])

    def sites(self):
        return sorted({step.site for step in self.steps if step.kind == "fsync"})


def parse(kind, node, fields, nodes, contents):
    if kind in ("write", "truncate"):
        return Step(kind, node, *fields)
    if kind in ("fsync", "failed-fsync"):
        return Step(kind, node, site=f"{'folder' if node.is_folder else 'file'} in {call_site(fields)}")
    name = fields[0].decode()
    if kind == "unlink":
        return Step(kind, node, names=((node, name, None),))
    if kind == "rename":
        target = nodes[fields[1]]
        return Step(kind, target, names=((node, name, None), (target, fields[2].decode(), contents[node][name])))
    nodes[fields[1]] = Node(kind == "mkdir")
    return Step(kind, node, names=((node, name, nodes[fields[1]]),))
