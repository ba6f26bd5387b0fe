"""Reading the optimized LLVM IR that numba made, and adding a counter to each of its blocks."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

NAME = r'(?:"[^"]*"|[-\w.$]+)'
LOCAL = re.compile(f"%{NAME}")
DEFINITION = re.compile(rf"define .*?@({NAME})\(")
LABEL = re.compile(f"({NAME}):")
INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?(\w+) ?(.*)")
CALLEE = re.compile(rf"([@%]{NAME})\(")
INCOMING = re.compile(rf"\[ (.*?), (%{NAME}) \]")
ADDRESS = re.compile(rf"ptr>? (?:align \d+ )?({LOCAL.pattern})")
VECTOR_TYPE = re.compile(r"<(?:vscale x )?(\d+) x ")
COUNTER_BYTES = 8


class Instruction(NamedTuple):
    result: str  # empty if it has none
    opcode: str
    text: str  # what follows the opcode

    @property
    def operands(self) -> list[str]:
        """Those that are not constants."""
        if self.opcode == "phi":
            return [value for value in self.incoming.values() if value.startswith("%")]
        return LOCAL.findall(self.text)

    @property
    def incoming(self) -> dict[str, str]:
        """A phi's value, by the label of the block that ran before it."""
        return {label: value for value, label in INCOMING.findall(self.text)}

    @property
    def callee(self) -> str:
        """The name of the function that it calls, or of the pointer through which it calls."""
        found = self.opcode == "call" and CALLEE.search(self.text)
        return found[1].removeprefix("@").strip('"') if found else ""

    @property
    def lanes(self) -> int:
        return int(found[1]) if (found := VECTOR_TYPE.search(self.text)) else 1

    @property
    def address(self) -> str:
        """Of a load or store, masked or not. It is empty for anything else, and for a global."""
        is_access = self.opcode in ("load", "store") or self.callee.startswith("llvm.masked.")
        return found[-1] if is_access and (found := ADDRESS.findall(self.text)) else ""

    @property
    def writes(self) -> bool:
        return self.opcode == "store" or self.callee.startswith(
            ("llvm.masked.store", "llvm.masked.scatter")
        )


@dataclass(eq=False)
class Block:
    label: str  # as a branch spells it
    number: int  # of its counter
    instructions: list[Instruction] = field(default_factory=list)

    @cached_property
    def successors(self) -> list[str]:
        return re.findall(f"label (%{NAME})", self.instructions[-1].text)


type Function = dict[str, Block]  # by label, with the entry first


@dataclass
class Module:
    functions: dict[str, Function]
    constants: dict[str, str]  # the text of each global's definition
    counting: str  # the same module, in which each block adds 1 to its counter

    @cached_property
    def blocks(self) -> list[Block]:
        """In the order of their counters."""
        return [block for function in self.functions.values() for block in function.values()]


def _counting(number: int, counters: str) -> list[str]:
    counter = f"ptr getelementptr (i8, ptr @{counters}, i64 {COUNTER_BYTES * number})"
    return [
        f"  %qrun.count{number} = load volatile i64, {counter}",
        f"  %qrun.next{number} = add i64 %qrun.count{number}, 1",
        f"  store volatile i64 %qrun.next{number}, {counter}",
    ]


def parse(text: str, counters: str) -> Module:
    """`counters` names the array that the counting module defines."""
    functions: dict[str, Function] = {}
    constants, lines, count = {}, [], 0
    function: Function | None = None
    has_counter = False
    # A switch is the one instruction that takes several lines.
    for line in re.sub(r"\n(?:    +(?=\S)|  (?=\]))", " ", text).splitlines():
        if found := DEFINITION.match(line):
            function = functions[found[1].strip('"')] = {}
        elif function is None:
            if line.startswith("@"):
                name, _, constants[name] = line.partition(" = ")
        elif line == "}":
            function = None
        elif line:
            if (label := LABEL.match(line)) or not function:  # an entry may have no label
                block = Block(f"%{label[1]}" if label else "", count)
                function[block.label], has_counter, count = block, False, count + 1
            if found := INSTRUCTION.match(line):
                block.instructions.append(Instruction(found[1] or "", found[2], found[3]))
                if not has_counter and found[2] != "phi":  # phis must come first
                    has_counter = True
                    lines += _counting(block.number, counters)
        lines.append(line)
    lines.append(f"@{counters} = global [{count} x i64] zeroinitializer")
    return Module(functions, constants, "\n".join(lines))
