"""A task that hillstep does not ship: features of a peptide's sequence that predict its activity."""

import cmath
import math
import random
from collections.abc import Iterator
from pathlib import Path

from hillstep.tasks.strings import Block, StringTask

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
KINDS = {"basic": "KR", "acidic": "DE", "hydrophobic": "AFILMVW", "aromatic": "FWY", "helix-breaking": "GP"}
TURNS = {"helix": 100, "3-10 helix": 120, "strand": 170}  # degrees from one residue to the next


def share(residues: str) -> str:
    return f'sum(map(text.count, "{residues}")) / len(text)'


def moment(residues: str, degrees: int) -> str:
    """How far these residues gather on one face of a coil."""
    phase = f"np.exp(1j * np.radians({degrees} * place))"
    return f'abs(sum({phase} for place, each in enumerate(text) if each in "{residues}")) / len(text)'


class Peptides(StringTask):
    editable = "peptides"  # the folder in which the researcher edits the idea
    starter = Path(__file__).parent / "starter"
    column = "sequence"
    example = ("KLAKLAKKLAKLAK", "GIGDFLHSAEDW")
    contract = (
        "`featurize(texts)` gets a list of sequences in one-letter code, and no labels. It returns a mapping of "
        "columns, a DataFrame or a 2-D array of finite numbers. A row may depend on its own sequence alone."
    )

    @property
    def description(self) -> str:
        return "Predict the activity of a peptide from its sequence."

    @staticmethod
    def parse(cell: str) -> str:
        sequence = "".join(cell.split()).upper()
        if not sequence:
            raise ValueError("the sequence is empty")
        if odd := sorted(set(sequence) - set(RESIDUES)):
            raise ValueError(f"{odd[0]} is not one of the 20 amino acids")
        return sequence

    @staticmethod
    def family(text: str) -> str:
        """Analogues that differ only at their ends are made and measured together."""
        return text[2:-2] or text

    @staticmethod
    def segments(text: str) -> Iterator[str]:
        yield "short peptides" if len(text) < 16 else "long peptides"
        yield from (f"peptides with {residue}" for residue in set(text))

    @staticmethod
    def library() -> Iterator[Block]:
        yield Block(
            "Composition",
            "Each amino acid has its own size and chemistry.",
            {f"share of {residue}": share(residue) for residue in RESIDUES},
        )
        yield Block(
            "Kinds of residue",
            "Charge draws a peptide to a membrane, and hydrophobic residues let it sink in.",
            {f"{kind} share": share(residues) for kind, residues in KINDS.items()}
            | {"net charge": 'sum(map(text.count, "KR")) - sum(map(text.count, "DE"))'},
        )
        yield Block(
            "Amphipathicity",
            "A coil with one hydrophobic face can lie along a membrane.",
            {
                f"{kind} moment of a {coil}": moment(residues, degrees)
                for kind, residues in KINDS.items()
                for coil, degrees in TURNS.items()
            },
        )

    @staticmethod
    def demo_rows() -> Iterator[tuple[str, float]]:
        """Made up: activity rises with the net charge and with a helix's hydrophobic moment. Each has an analogue."""
        chance = random.Random(0)
        for _ in range(400):
            parent = "".join(chance.choices(RESIDUES + "KKLLA", k=chance.randint(10, 24)))
            for sequence in (parent, chance.choice(RESIDUES) + parent[1:]):
                charge = sum(map(sequence.count, "KR")) - sum(map(sequence.count, "DE"))
                places = (place for place, each in enumerate(sequence) if each in KINDS["hydrophobic"])
                face = abs(sum(cmath.rect(1, math.radians(100 * place)) for place in places)) / len(sequence)
                yield sequence, round(math.tanh(charge / 3) + 8 * face + chance.gauss(0, 0.2), 3)
