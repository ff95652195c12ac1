# Asks for $server_name even at an address, as a server such as Trino has other certificates too.
handshake() {
    if command -v openssl >/dev/null; then
        timeout 10 openssl s_client -connect "$1" -servername "$server_name" 2>&1
    else
        timeout 20 keytool -printcert -rfc -sslserver "$1" 2>&1
    fi
}

# Most of a role's ports are closed, and a handshake program is slow to start. Empty if /proc does not tell.
# To print /proc/net/tcp, the kernel goes through its whole table of connections, which `ss -l` does not.
# Where ss may not ask the kernel, it prints its heading and succeeds. Otherwise it shows at least sshd.
listening=ss$(ss -ltn 2>/dev/null)
case $listening in *LISTEN*) ;; *) listening=$(grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6 2>/dev/null) ;; esac

# The port $1 is $2 in hex.
may_listen() {
    case $listening in '' | ss*":$1 "*) ;; ss*) return 1 ;; *":$2 "*) ;; *) return 1 ;; esac
}

# Prints the certificate on port $1 ($2 in hex), at the first of the other arguments that has one.
print_served() {
    port=$1
    may_listen "$1" "$2" || return 0
    shift 2
    command -v openssl >/dev/null || command -v keytool >/dev/null ||
        fail "it has neither openssl nor keytool, so what its ports serve cannot be seen. Install openssl."
    for address; do
        answer=$(handshake "$address:$port")
        status=$?
        case $answer in *'-----BEGIN CERTIFICATE-----'*)
            answer=${answer#*-----BEGIN CERTIFICATE-----}
            printf 'port %s %s;' "$port" "${answer%%-----END*}"
            return
            ;;
        esac
        case $status in 124 | 143) fail "port $port did not answer a TLS handshake. Check the daemon there." ;; esac
    done
}
