"""Operations as plain commands, in a form that can be read back."""

from dataclasses import dataclass

from .layout import Layout

# Each rebuild, with its name among a hazard's triggers.
REBUILDS = {"update_partition": "partition_update", "create_partition": "partition_update",
            "delete_partition": "partition_update", "set_debug_flags": "debug_flags", "create_node": "node_change",
            "delete_node": "node_change", "reconfigure": "reconfigure", "restart": "restart", "kill_9": "restart"}
AT_ONCE = ", at once"


@dataclass(frozen=True)
class Operation:
    kind: str
    command: str  # $j1 is the id of the job named j1
    at_once: bool = False  # follows the one before with no look at the nodes, and no wait for them to register

    def __str__(self):
        return f"{self.command}  # {self.kind}{AT_ONCE * self.at_once}"


def write(layout, operations):
    return "\n".join([f"# cluster: {layout}", *map(str, operations)]) + "\n"


def read(text):
    layout, operations = None, []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("# cluster:"):
            layout = Layout.parse(line.partition(":")[2])
        elif line and not line.startswith("#"):
            command, mark, kind = map(str.strip, line.partition("#"))
            if not mark:
                raise ValueError(f"no '# KIND' after: {line}")
            operations.append(Operation(kind.removesuffix(AT_ONCE), command, kind.endswith(AT_ONCE)))
    if not layout:
        raise ValueError("no '# cluster:' line")
    return layout, operations
