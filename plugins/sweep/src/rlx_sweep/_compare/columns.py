"""Decides which metric of each run stands in which column."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import rlx
from rlx_sweep._compare.groups import KEY, Group, filled
from rlx_sweep._compare.reading import StoredRun


@dataclass(frozen=True)
class Rule:
    """`METRIC` or `COLUMN=METRIC`, as `--metric` takes it."""

    pattern: str
    column: str | None = None

    def matches(self, names: Iterable[str]) -> list[str]:
        names = list(names)
        return [self.pattern] if self.pattern in names else [name for name in names if fnmatchcase(name, self.pattern)]

    def columns(self, run: StoredRun) -> dict[str, str]:
        """The metric of this run that it puts in each column."""
        metrics = self.matches(run.summary["last"])
        if self.column is None:
            return {metric: metric for metric in metrics}
        pieces = [filled(piece, run) for piece in self.column.split("*")]
        if None in pieces:
            return {}
        before, _, after = self.pattern.partition("*")
        found: dict[str, str] = {}
        for metric in metrics:
            column = metric[len(before) : len(metric) - len(after)].join(map(str, pieces))
            if found.setdefault(column, metric) != metric:
                raise rlx.InputError(
                    f"--metric: {run.folder} has both {found[column]} and {metric} for the column {column}; "
                    "name one, or put * in the column's name"
                )
        return found


def read_rules(texts: Sequence[str], runs: Sequence[StoredRun]) -> list[Rule]:
    """Refuses a rule that matches no run, as that is most likely a typing error."""
    known = metrics_of(runs)
    rules = []
    for text in texts:
        rule = Rule(text)
        if "=" in text and not rule.matches(known):
            column, _, pattern = text.partition("=")
            rule = Rule(pattern.strip(), column.strip())
        if not rule.matches(known):
            raise rlx.InputError(f"--metric: no run has {rule.pattern!r}; they have {', '.join(known)}")
        if rule.column == "":
            raise rlx.InputError(f"--metric {text}: the column needs a name before the =")
        if "*" in (rule.column or "") and (rule.pattern.count("*") != 1 or "[" in rule.pattern):
            raise rlx.InputError(f"--metric {text}: for a * in the column, the metric needs exactly one *, and no [")
        if not any(rule.columns(run) for run in runs):
            keys = " and ".join(KEY.findall(rule.column or ""))
            raise rlx.InputError(f"--metric {text}: no run with that metric has a value for {keys} in its recipe")
        rules.append(rule)
    return rules


def sources(run: StoredRun, rules: Sequence[Rule]) -> dict[str, str]:
    """A run's metric for each column. Where two rules fill one column, the earlier wins."""
    return {column: metric for rule in reversed(rules) for column, metric in rule.columns(run).items()}


def metrics_of(runs: Sequence[StoredRun]) -> list[str]:
    """An evaluator gives its main metrics first."""
    return list(dict.fromkeys(name for run in runs for name in run.summary["last"]))


def default_metrics(runs: Sequence[StoredRun]) -> list[str]:
    known = metrics_of(runs)
    found = ([name for name in known if name.startswith(prefix)] for prefix in ("eval/", "train/"))
    return next(filter(None, found), known)


def shared_scores(groups: Sequence[Group], metrics: Sequence[str]) -> list[str]:
    """Those that two groups have, and the main one of a group that shares none. The spread of a score is left out."""
    spreads = {name + end for name in metrics for end in ("_std", "_low", "_high")}
    scores = [name for name in metrics if name not in spreads]
    logged = [own for group in groups if (own := [name for name in metrics_of(group.runs) if name in scores])]
    shown = [name for name in scores if sum(name in own for own in logged) >= min(2, len(logged))]
    if alone := [own[0] for own in logged if not set(own) & set(shown)]:
        mapping = shlex.join(f"--metric=score={name}" for name in dict.fromkeys(own[0] for own in logged))
        rlx.notify(f"some groups share no metric. To put their main ones in one column and on one axis: {mapping}")
    if hidden := [name for name in scores if name not in (*shown, *alone)]:
        pattern = hidden[0].partition("/")[0] + "/*"
        rlx.notify(f"left out {len(hidden)} metric(s) of one group alone; --metric '{pattern}' shows all")
    return shown + alone
