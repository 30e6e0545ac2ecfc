"""What should become of receipts, as plain dictionaries. Nothing here uses the product."""

from collections import Counter
from dataclasses import dataclass


@dataclass
class Version:
    """What one file has for a receipt."""

    file: str
    lines: dict  # net quantities, by item
    time: int
    role: str = "part"  # or "copy", or "skipped"


def signs(lines):
    return {item: quantity > 0 for item, quantity in lines.items() if quantity}, any(q > 0 for q in lines.values())


def amounts(lines):
    return {item: quantity for item, quantity in lines.items() if quantity}


def total(versions):
    parts, lines = [version for version in versions if version.role == "part"], Counter()
    for part in parts:
        lines.update(part.lines)
    return lines, min(part.time for part in parts)


class FileReceipts:
    """The receipts of some files: for each key, the versions that the files have."""

    def __init__(self):
        self.receipts = {}

    def conflicts(self, receipts):
        return [
            key for key, (lines, time) in receipts.items() if key in self.receipts and not self._has(key, lines, time)
        ]

    def load(self, file, receipts, on_conflict, final=()):
        """Add a file's receipts, each its lines and time. Return the files whose versions it replaces.

        It leaves alone the receipts that one of the `final` files stands for.
        """
        replaced = set()
        for key, (lines, time) in receipts.items():
            versions = self.receipts.setdefault(key, [])
            is_same = versions and self._has(
                key, lines, time, amounts if on_conflict in ("replace", "merge") else signs
            )
            rule = "skip" if versions and versions[0].file in final else on_conflict
            own_roles = {version.role for version in versions if version.file == file}
            if own_roles and (is_same or not (rule == "replace" or (rule, own_roles) == ("merge", {"skipped"}))):
                continue
            if not versions or is_same:
                versions.append(Version(file, lines, time, "copy" if versions else "part"))
            elif rule == "replace":
                replaced |= {version.file for version in versions}
                versions[:] = [Version(file, lines, time)]
            else:
                versions.append(Version(file, lines, time, "part" if rule == "merge" else "skipped"))
                _count_equal_parts_once(versions)
        return replaced - {file}

    def remove(self, file):
        for key, versions in list(self.receipts.items()):
            whole, _ = total(versions)
            left = self.receipts[key] = [version for version in versions if version.file != file]
            if not left:
                del self.receipts[key]
            elif any(version.file == file and version.role == "part" for version in versions):
                copies = [
                    version for version in left if version.role == "copy" and signs(version.lines) == signs(whole)
                ]
                left.sort(key=lambda version: (not any(version is copy for copy in copies), version.role == "skipped"))
                for version in left:
                    if version.role != "skipped":
                        version.role = "copy" if copies else "part"
                left[0].role = "part"
                _count_equal_parts_once(left)

    def files(self):
        return {version.file for versions in self.receipts.values() for version in versions}

    def baskets(self):
        """Return the items and the time of each receipt that sells something, by its key."""
        totals = {key: total(versions) for key, versions in self.receipts.items()}
        return {key: (set(+lines), time) for key, (lines, time) in totals.items() if +lines}

    def _has(self, key, lines, time, content=signs):
        stored_lines, stored_time = total(self.receipts[key])
        return (content(lines), time) == (content(stored_lines), stored_time)


def _count_equal_parts_once(versions):
    seen = []
    for version in versions:
        if version.role == "part" and (amounts(version.lines), version.time) in seen:
            version.role = "copy"
        elif version.role == "part":
            seen.append((amounts(version.lines), version.time))
