"""The tables and columns that a Hive query reads.

No schema is at hand, so the answer may name too much but never too little. A column counts wherever it is
mentioned, and each subquery or CTE answers for its own tables: what is selected from it adds nothing new.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sqlglot import exp

from provision.audit.hive import UnclearError, parse
from provision.audit.records import EVERY_COLUMN, MAX_NAME, NO_COLUMN, Read, tidied

_MAX_STEPS = 1_000_000
_MAX_READS = 20_000
_STATEMENTS = (
    exp.Query,
    exp.Insert,
    exp.MultitableInserts,
    exp.Create,
    exp.Update,
    exp.Delete,
    exp.Merge,
    exp.Analyze,
)
_LEAVES = (exp.Identifier, exp.Literal, exp.TableAlias)
_SOURCE_CLAUSES = ("from_", "source", "joins", "laterals")
_CLAUSES_THAT_SEE_ALIASES = ("order", "sort", "cluster", "distribute", "having", "qualify")

_Table = tuple[str, str]  # Database, or "" for the session's own, and name.


class _Scope:
    """The names that one query block brings into view."""

    def __init__(self, outer: "_Scope | None") -> None:
        self.outer = outer
        self.ctes: set[str] = set()
        self.sources: dict[str, list[_Table | None]] = {}  # By alias. None is a subquery or CTE.
        self.computed: set[str] = set()  # Column names that the query makes up.


@lru_cache(maxsize=16)  # Hive runs most queries as several jobs.
def reads_of(query: str, standard_quotes: bool = False) -> tuple[Read, ...]:
    """Raises UnclearError unless the whole query is accounted for."""
    tracer = _Tracer()
    for statement in parse(query, standard_quotes):
        if not isinstance(statement, _STATEMENTS):
            raise UnclearError("the query is not a statement whose reads can be traced")
        tracer.trace(statement)
    return tidied([Read(*key, certain) for key, certain in tracer.found.items()])


class _Tracer:
    def __init__(self) -> None:
        self.found: dict[tuple[str, str, str], bool] = {}
        self._todo: list[tuple[exp.Expr, _Scope]] = []  # Not recursion: a chain of ORs is a deep tree.
        self._steps = 0

    def trace(self, statement: exp.Expr) -> None:
        self._todo.append((statement, _Scope(None)))
        while self._todo:
            node, scope = self._todo.pop()
            self._visit(node, self._with_ctes(node, scope))

    def _visit(self, node: exp.Expr, scope: _Scope) -> None:
        match node:
            case exp.Column():
                self._column([part.name.lower() for part in node.parts], scope)
                self._later((part for part in node.parts if not isinstance(part, exp.Star)), scope)
            case exp.Star() if not _is_count(node.parent):
                self._star(scope)
            case exp.Select() | exp.MultitableInserts():
                self._block(node, scope)
            case exp.Update() | exp.Delete() | exp.Merge() | exp.Analyze() if not node.find_ancestor(
                exp.When
            ):
                self._whole_rows(node, scope)
            case exp.Insert() | exp.Create():
                self._later(_children(node, but=("this", "properties")), scope)
            case exp.SetOperation() | exp.Subquery():
                self._combined(node, scope)
            case exp.TableSample() if isinstance(node.args.get("bucket_field"), exp.Identifier):
                self._column([node.args["bucket_field"].name.lower()], scope)
            case exp.Parameter() | exp.Placeholder():
                raise UnclearError("the query holds a variable that was not substituted")
            case exp.Table() | exp.Command() | exp.Lambda():
                raise UnclearError("the query uses a construct that cannot be traced")
            case _:
                self._later(_children(node, but=("hint",)), scope)

    def _with_ctes(self, node: exp.Expr, scope: _Scope) -> _Scope:
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            self._todo.append((cte.this, scope))  # In its own body, the name still means the real table.
            scope = _Scope(scope)
            scope.ctes.add(cte.alias.lower())
        return scope

    def _block(self, node: exp.Expr, outer: _Scope) -> None:
        scope = _Scope(outer)
        self._add_sources(_children(node, only=_SOURCE_CLAUSES), scope, outer)
        self._later(_children(node, but=(*_SOURCE_CLAUSES, *_CLAUSES_THAT_SEE_ALIASES, "hint")), scope)
        late = _Scope(scope)
        late.computed = {each.alias.lower() for each in node.expressions if each.alias}
        for clause in _children(node, only=_CLAUSES_THAT_SEE_ALIASES):
            terms = clause.expressions if isinstance(clause, exp.Order) else [clause]
            self._later((term for term in terms if not _sorts_by(term, late.computed)), late)

    def _whole_rows(self, node: exp.Expr, outer: _Scope) -> None:
        """These rewrite or summarise their target, so any of its columns may be read."""
        scope = _Scope(outer)
        targets = ("this", "tables")
        self._add_sources(_children(node, only=targets), scope, outer)
        if not scope.sources:
            raise UnclearError("the query names no table")
        self._star(scope, certain=False)
        self._add_sources(_children(node, only=("using", "from_")), scope, outer)
        self._later(_children(node, but=(*targets, "using", "from_")), scope)

    def _combined(self, node: exp.Expr, outer: _Scope) -> None:
        """A union, or a query in brackets. Its own ORDER BY sees only the result."""
        operands = ("this", "expression")
        self._later(_children(node, only=operands), outer)
        result = _Scope(outer)
        result.sources[""] = [None]
        self._later(_children(node, but=operands), result)

    def _add_sources(self, clauses: Iterable[exp.Expr], scope: _Scope, outer: _Scope) -> None:
        pending = list(clauses)
        joins: list[exp.Expr] = []
        while pending:
            node = pending.pop()
            if isinstance(node, exp.Join):
                joins.append(node)
            if isinstance(node, exp.From | exp.Join):
                pending.append(node.this)
                continue
            pending += _children(node, only=("joins", "laterals"))
            if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not node.alias:
                pending.append(node.this)  # Brackets around a join.
            else:
                self._add_source(node, scope, outer)
        for join in joins:
            self._join(join, scope)

    def _add_source(self, node: exp.Expr, scope: _Scope, outer: _Scope) -> None:
        renames = {name.lower() for name in node.alias_column_names}
        if isinstance(node, exp.Lateral):
            scope.sources.setdefault(node.alias.lower(), [])
            scope.computed |= renames
            self._todo.append((node.this, scope))
        elif isinstance(node, exp.Table):
            table = self._table(node, outer)
            scope.sources.setdefault(node.alias_or_name.lower(), []).append(table)
            self._record([table], EVERY_COLUMN if renames else NO_COLUMN, certain=True)
            self._later(_children(node, but=("this", "db", "catalog", "joins", "laterals")), scope)
        else:
            scope.sources.setdefault(node.alias.lower(), []).append(None)
            self._later(_children(node, but=("joins", "laterals")), outer)

    def _table(self, node: exp.Table, scope: _Scope) -> _Table | None:
        # Joined and split again, since Hive also takes `db.table` inside one pair of backticks.
        *database, name = ".".join(part.name for part in node.parts).lower().split(".")
        plain = all(isinstance(part, exp.Identifier) for part in node.parts)
        if not plain or len(database) > 1 or not all(map(_is_plain, (*database, name))):
            raise UnclearError("the query reads from something other than TABLE or DATABASE.TABLE")
        if not database and any(name in each.ctes for each in self._outwards(scope)):
            return None
        return "".join(database), name

    def _join(self, join: exp.Expr, scope: _Scope) -> None:
        for column in join.args.get("using") or ():
            self._column([column.name.lower()], scope)
        if join.text("method").upper() == "NATURAL":
            self._star(scope, certain=False)
        self._later(_children(join, but=("this", "using")), scope)

    def _column(self, parts: list[str], scope: _Scope) -> None:
        scopes = list(self._outwards(scope))
        for each in scopes:
            if len(parts) > 1 and parts[0] in each.sources:
                self._record(each.sources[parts[0]], parts[1], certain=True)
                return
            if len(parts) > 2 and (parts[0], parts[1]) in each.sources.get(parts[1], ()):
                self._record([(parts[0], parts[1])], parts[2], certain=True)
                return
        candidates = [table for each in scopes for tables in each.sources.values() for table in tables]
        computed = any(parts[0] in each.computed for each in scopes)
        if not candidates and not computed:
            raise UnclearError("the query names a column, but no table that could hold it")
        self._record(candidates, parts[0], certain=len(candidates) == 1 and not computed)
        for field in parts[1:]:  # Fields of a struct, unless the qualifier is one that we missed.
            self._record(candidates, field, certain=False)

    def _star(self, scope: _Scope, certain: bool = True) -> None:
        for each in self._outwards(scope):
            if tables := [table for tables in each.sources.values() for table in tables]:
                self._record(tables, EVERY_COLUMN, certain)
                return
        raise UnclearError("the query selects * from no table")

    def _record(self, tables: Iterable[_Table | None], column: str, certain: bool) -> None:
        if column not in (NO_COLUMN, EVERY_COLUMN) and not _is_plain(column):
            column, certain = EVERY_COLUMN, False  # In backticks, Hive can take it as a regular expression.
        for table in tables:
            self._step()
            if table:
                key = (*table, column)
                self.found[key] = certain or self.found.get(key, False)

    def _outwards(self, scope: _Scope | None) -> Iterator[_Scope]:
        while scope:
            self._step()
            yield scope
            scope = scope.outer

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS or len(self.found) > _MAX_READS:
            raise UnclearError("the query has too many tables and columns to trace")

    def _later(self, nodes: Iterable[exp.Expr], scope: _Scope) -> None:
        self._todo += [(node, scope) for node in nodes if not isinstance(node, _LEAVES)]


def _children(node: exp.Expr, only: tuple[str, ...] = (), but: tuple[str, ...] = ()) -> list[exp.Expr]:
    """CTEs are always left out, as `_with_ctes` has dealt with them."""
    return [
        child
        for child in node.iter_expressions()
        if (child.arg_key in only if only else child.arg_key not in (*but, "with_"))
    ]


def _is_plain(name: str) -> bool:
    return re.fullmatch(r"\w+", name) is not None and len(name.encode()) <= MAX_NAME


def _is_count(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == "count"


def _sorts_by(term: exp.Expr, aliases: set[str]) -> bool:
    key = term.this if isinstance(term, exp.Ordered) else None
    return isinstance(key, exp.Column) and not key.table and key.name.lower() in aliases
