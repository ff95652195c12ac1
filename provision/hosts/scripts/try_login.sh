# Logs in as $1 with the keytab on standard input, then gets and decrypts a ticket to the same principal.
# kinit needs a file that it can seek in, so the key goes in the private folder $work.
try_login() {
    command -v kinit >/dev/null && command -v kvno >/dev/null ||
        fail "kinit and kvno are not installed (krb5-user, or krb5-workstation)."
    export KRB5CCNAME="FILE:$work/cache" KRB5RCACHETYPE=none
    cat >"$work/keytab" &&
        kinit -k -t "$work/keytab" -- "$1" &&
        kvno -k "$work/keytab" -- "$1"
}
