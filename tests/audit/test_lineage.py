"""What a query reads. `?` marks a column that only the schema could place."""

from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.audit.hive import MAX_QUERY, UnclearError, decode
from provision.audit.lineage import reads_of
from provision.audit.records import Details, Job, JobId
from provision.audit.rules import judge
from provision.inventory.audit import Rule

JOB = Job(JobId(1, 1), "alice", "default", "job", "SUCCEEDED", 1, 2, 3, 1, 0)
RULES = (Rule("crm.customers", ("email", "card_*")), Rule("HR.*"))

READS = {
    "SELECT Email AS e FROM CRM.Customers ORDER BY e": "crm.customers.email",
    "select `email` from `crm.customers`; -- done": "crm.customers.email",
    "SELECT crm.c.a, c.b FROM crm.c": "crm.c.a crm.c.b",
    "SELECT * FROM t": "t.*",
    "SELECT count(*), COUNT(1) FROM t": "t",
    "SELECT count(DISTINCT *) FROM t": "t.*",
    "SELECT hash(*) FROM t": "t.*",
    "SELECT `(id)?+.+` FROM t": "t.*?",
    "SELECT x.*, y.b FROM t x JOIN u y ON x.k = y.k": "t.* t.k u.b u.k",
    "SELECT t.a FROM t u JOIN u t": "t u.a",
    "SELECT a FROM t, u": "t.a? u.a?",
    "SELECT 1 FROM t JOIN u USING (k)": "t.k? u.k?",
    "SELECT 1 FROM t NATURAL JOIN u": "t.*? u.*?",
    "SELECT t.a FROM (t JOIN u ON t.k = u.j) LEFT SEMI JOIN v ON v.k = 1": "t.a t.k u.j v.k",
    "SELECT /*+ MAPJOIN(u) */ t.a FROM t JOIN u": "t.a u",
    "SELECT s.x FROM (SELECT a AS x FROM t) s": "t.a",
    "SELECT a FROM (SELECT * FROM t) s": "t.*",
    "SELECT u.k FROM u JOIN (SELECT a FROM t) s": "t.a u.k",
    "SELECT a FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k AND b)": "t.a t.b? t.k u.b? u.k",
    "SELECT (SELECT max(x.a) FROM u x) FROM t x": "t u.a",
    "WITH c AS (SELECT a FROM t), d AS (SELECT * FROM C) SELECT a FROM d": "t.a",
    "WITH t AS (SELECT a FROM t) SELECT * FROM t": "t.a",
    "WITH t AS (SELECT 1) SELECT a FROM db.t": "db.t.a",
    "SELECT t.a FROM (WITH t AS (SELECT 1) SELECT * FROM t) s, t": "t.a",
    "SELECT a FROM t UNION ALL SELECT b FROM u ORDER BY a": "t.a u.b",
    "(SELECT a FROM t) EXCEPT (SELECT b FROM u)": "t.a u.b",
    "SELECT 1 FROM t WHERE a GROUP BY b HAVING max(c) > 1 ORDER BY d": "t.a t.b t.c t.d",
    "SELECT 1 FROM t DISTRIBUTE BY a SORT BY b": "t.a t.b",
    "SELECT 1 AS a FROM t ORDER BY max(a)": "t.a?",
    "SELECT rank() OVER w FROM t WINDOW w AS (PARTITION BY a ORDER BY b)": "t.a t.b",
    "SELECT home.zip, t.work.zip, tags[0].name FROM t": "t.home t.tags t.work t.zip?",
    "SELECT x.e FROM t LATERAL VIEW explode(a) x AS e": "t.a",
    "SELECT a FROM t LATERAL VIEW explode(a) x AS a": "t.a?",
    "SELECT TRANSFORM(a) USING 'cat' AS (x) FROM t": "t.a",
    "SELECT 1 FROM t TABLESAMPLE(BUCKET 1 OUT OF 2 ON a) s": "t.a",
    "SELECT trunc(a, b), date_add(c, d), extract(year FROM e) FROM t": "t.a t.b t.c t.d t.e",
    "SELECT 'a', \"b\" FROM t -- c": "t",
    "INSERT OVERWRITE TABLE u PARTITION (d = '1') SELECT a FROM t": "t.a",
    "INSERT OVERWRITE LOCAL DIRECTORY '/x' SELECT a FROM t": "t.a",
    "WITH c AS (SELECT a FROM t) INSERT INTO u (x) SELECT * FROM c": "t.a",
    "FROM t INSERT INTO TABLE u SELECT a WHERE b INSERT OVERWRITE TABLE v SELECT *": "t.* t.a t.b",
    "FROM t JOIN u ON t.k = u.k INSERT INTO v SELECT u.a": "t.k u.a u.k",
    "WITH c AS (SELECT a FROM t) FROM c INSERT OVERWRITE TABLE u SELECT *": "t.a",
    "FROM t SELECT a": "t.a",
    "CREATE TABLE u STORED AS ORC AS SELECT a FROM t": "t.a",
    "INSERT INTO TABLE u VALUES (1, 'a')": "",
    "UPDATE t SET a = 1 WHERE b = 2": "t.*? t.a t.b",
    "DELETE FROM t WHERE a = 1": "t.*? t.a",
    "MERGE INTO t USING u ON t.k = u.k WHEN MATCHED THEN UPDATE SET a = u.b": "t.*? t.a? t.k u.a? u.b u.k",
    "ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS": "t.*?",
    "SELECT a FROM t; SELECT b FROM u": "t.a u.b",
}


def verdict(query):
    return judge(JOB, Details({}, query), RULES).verdict


@pytest.mark.parametrize(("query", "expected"), READS.items())
def test_reads(query, expected):
    assert " ".join(map(str, reads_of(query))) == expected


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("", "empty"),
        ("-- nothing", "empty"),
        ("*********(redacted)", "not a statement"),
        ("SELECT 'private\nFROM t", "cannot be parsed"),
        ("SELECT private FROM t\nWHERE (", "cannot be parsed at line 2"),
        ("private", "not a statement"),
        ("SELECT a FROM t; DROP TABLE private", "not a statement"),
        ("SELECT private", "no table"),
        ("SELECT *", "no table"),
        ("SELECT ${hivevar:private} FROM t", "variable"),
        ("SELECT a FROM ${private}", "other than TABLE"),
        ("SELECT a FROM private(t)", "other than TABLE"),
        ("SELECT a FROM db.t.private", "other than TABLE"),
        pytest.param("SELECT " + "(" * 3000 + "1" + ")" * 3000, "nested|parsed", id="deep"),
        pytest.param("SELECT a FROM t" + " " * MAX_QUERY, "longer than", id="long"),
        pytest.param("SELECT 1 FROM t" + " JOIN u" * 40 + " ON", "intricate|parsed", id="backtracking"),
        pytest.param("SELECT " + "array<" * 40 + "1 FROM t", "intricate|parsed", id="types"),
        pytest.param(
            f"SELECT {','.join(f'c{n}' for n in range(200))} FROM {','.join(f't{n}' for n in range(200))}",
            "too many",
            id="wide",
        ),
    ],
)
def test_an_unclear_query_is_flagged_without_being_quoted(query, reason):
    with pytest.raises(UnclearError, match=reason) as caught:
        reads_of(query)
    assert "private" not in str(caught.value)
    assert verdict(query) == "flagged"


def test_long_chains_are_traced():
    conditions = " OR ".join(f"a = {n}" for n in range(3000))
    joins = "".join(f" JOIN crm.u{n} ON u{n}.k = 1" for n in range(60))
    assert verdict(f"SELECT 1 FROM crm.customers WHERE {conditions} OR email = ''") == "personal"
    assert verdict(f"SELECT 1 FROM crm.customers{joins}") == "clean"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT email FROM crm.customers", "personal"),
        ("SELECT email FROM customers", "personal"),
        ("SELECT card_number FROM crm.customers", "personal"),
        ("SELECT * FROM crm.customers", "personal"),
        ("SELECT email FROM crm.customers JOIN leads", "personal"),
        ("SELECT count(*) FROM hr.staff", "personal"),
        ("SELECT email FROM test.customers", "clean"),
        ("SELECT count(*) FROM crm.customers", "clean"),
        ("SELECT id, 'email' AS email FROM crm.customers", "clean"),
        ("SELECT l.email FROM crm.customers c JOIN crm.leads l ON c.id = l.id", "clean"),
        ("INSERT INTO crm.customers (email) SELECT a FROM crm.leads", "clean"),
        (None, "no-query"),
    ],
)
def test_verdicts(query, expected):
    assert verdict(query) == expected


@pytest.mark.parametrize(
    ("query", "usual", "standard"),
    [
        ('SELECT "email" FROM crm.customers', "clean", "personal"),
        ('SELECT id FROM crm.customers WHERE lower("EMAIL") = \'"\'', "clean", "personal"),
        ('SELECT 1 AS "\\", email AS "x" FROM crm.customers --"', "flagged", "personal"),
        ("SELECT `email` FROM crm.customers", "personal", "personal"),
        ("SELECT \"id\", 'email' FROM crm.customers", "clean", "clean"),
    ],
)
def test_double_quotes_mean_what_the_session_took_them_for(query, usual, standard):
    assert verdict(query) == usual
    assert judge(JOB, Details({}, query, standard_quotes=True), RULES).verdict == standard


def test_a_bare_table_name_may_be_in_any_database():
    def matches(query):
        return [(rule, str(read)) for rule, read in judge(JOB, Details({}, query), RULES).matches]

    assert matches("SELECT pay FROM hr.staff") == [("HR.*", "hr.staff.pay")]
    assert matches("SELECT pay FROM staff") == [("HR.*", "staff.pay?")]


@pytest.mark.parametrize("query", ["SELECT a + 1 FROM t WHERE b LIKE '%41%'", "select'é'from`t`"])
def test_plain_and_encoded_queries_read_alike(query):
    assert decode(query) == decode(quote_plus(query, safe="*")) == query


USES = [
    *("{}", "lower({})", "({}) + 1", "CAST({} AS string)", "if(a, {}, b)", "CASE WHEN {} THEN 1 END"),
    *("trim(BOTH 'x' FROM {})", "substring({}, 1, 2)", "substring(a FROM {})", "floor({})", "decode(a, {})"),
    *("floor(({}) TO day)", "percentile({}, 0.5)", "percentile_approx(a, 0.5, {})", "m[{}]", "initcap({})"),
    *(
        "(a BETWEEN 1 AND ({}))",
        "(a IN (1, {}))",
        "(({}) RLIKE 'x')",
        "max(a) OVER (ORDER BY {})",
        "date({})",
    ),
    *("named_struct('k', {})", "array({})", "map({}, 1)", "struct({})", "(a + INTERVAL ({}) DAY)", "chr({})"),
    *("count(DISTINCT {})", "(SELECT max({}) FROM crm.other)", "extract(year FROM {})", "(({}) IS NULL)"),
]
PLACES = [
    "SELECT {} AS x FROM crm.customers c",
    "SELECT 1 AS x FROM crm.customers c WHERE {}",
    "SELECT 1 AS x FROM crm.customers c JOIN crm.other o ON {}",
    "SELECT 1 AS x FROM crm.customers c GROUP BY {}",
    "SELECT 1 AS x FROM crm.customers c ORDER BY {}",
    "SELECT 1 AS x FROM crm.customers c LATERAL VIEW explode({}) v AS e",
]
WRAPPERS = [
    "SELECT x FROM ({}) s",
    "WITH w AS ({}) SELECT * FROM w",
    "SELECT 1 AS x FROM crm.other WHERE a IN ({})",
    "SELECT 1 AS x UNION ALL SELECT x FROM ({}) c",
    "SELECT s.x FROM crm.other c JOIN ({}) s ON c.a = s.x",
]


@given(
    st.lists(st.sampled_from(USES), max_size=3),
    st.sampled_from(PLACES),
    st.lists(st.sampled_from(WRAPPERS), max_size=3),
    st.sampled_from(["{}", "c.{}", "`{}`", "C.{}.field"]),
)
def test_a_column_is_found_however_deep_it_lies(uses, place, wrappers, spelling):
    query = spelling
    for template in (*uses, place, *wrappers):
        query = template.format(query)
    assert verdict(query.format("email")) == "personal"
    assert verdict(query.format("town")) == "clean"


@pytest.mark.parametrize("use", USES)
def test_no_function_hides_a_column(use):
    assert verdict(PLACES[0].format(use.format("email"))) == "personal"
