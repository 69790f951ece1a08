"""The simulator's shell and programs give what busybox gives."""

def check(cases):
    """Runs each script in an empty folder, and compares its stdout and its exit code, which is 0 unless given."""

    def run(case):
        argv = ["sh", "-c", 'mkdir /tmp/case$$ && cd /tmp/case$$ && exec sh -c "$1" sh', "sh", case[0]]
        r = pod.exec("bb", argv, check = False, timeout = "1m")
        return (case[0], r.stdout, r.exit_code)

    assert.eq(parallel(run, cases, limit = 4), [(case + (0,))[:3] for case in cases])

def test_quoting_and_expansion():
    check([
        (r"""a='x  y'; printf '[%s]' $a "$a" '$a' \$a a\ b "" """, "[x][y][x  y][$a][$a][a b][]"),
        ('set -- a "b c"; for x in "$@"; do echo "<$x>"; done; echo $# "$*"; shift; echo $1', "<a>\n<b c>\n2 a b c\nb c\n"),
        ("p=/a/b.tar.gz; echo ${p##*/} ${p%.*} ${p%%.*} ${#p} ${u:-d} ${p:+set} ${n:=5} $n", "b.tar.gz /a/b.tar /a/b 11 d set 5 5\n"),
        ("i=7; echo $((i * 6)) $((i / 2)) $((i % 4)) $((i > 3)) $((i += 1)) $i", "42 3 3 1 8 8\n"),
        ('HOME=/h; echo "$(printf "a\\n\\n")|`echo b`" {a,b} ~', "a|b {a,b} /h\n"),
        ("IFS=:; v=a:b::c; set -- $v; echo $#", "4\n"),
        ("echo ',b, ,d,e,' | { IFS=', ' read -r a b c d; echo \"$a|$b|$c|$d\"; }; echo 'a:b:' | { IFS=: read a b; echo $b; }", "|b||d,e,\nb\n"),
        ("touch b.log a.log .c.log; echo *.log '*.log' *.none ?.l[a-z]g", "a.log b.log *.log *.none a.log b.log\n"),
        ("a=1; cat <<E\n$a \\$a\nE\ncat <<'E'\n$a\nE", "1 $a\n$a\n"),
        ("A=1 sh -c 'echo $A'; echo \"[$A]\"; B=2; sh -c 'echo [$B]'; export B; sh -c 'echo $B'", "1\n[]\n[]\n2\n"),
    ])

def test_control_and_codes():
    check([
        ("false || echo a; true && echo b; ! true; echo $?", "a\nb\n1\n"),
        ("if false; then echo a; elif true; then echo b; else echo c; fi", "b\n"),
        ("for i in 1 2 3 4; do [ $i = 2 ] && continue; [ $i = 4 ] && break; echo $i; done", "1\n3\n"),
        ("case a.txt in *.log) echo l ;; *.md | *.txt) echo t ;; *) echo o ;; esac", "t\n"),
        ("f() { local v=$1; return 3; }; v=out; f in; echo $? $v", "3 out\n"),
        ("v=1; (v=2; cd /; exit 4); echo $? $v", "4 1\n"),
        ("set -e; false && echo no; if false; then :; fi; echo yes; false; echo no", "yes\n", 1),
        ("set -e; v=$(exit 5); echo no", "", 5),
        ("set -u; echo $nope; echo no", "", 2),
        ("false | true; echo $?; set -o pipefail; false | true", "0\n", 1),
        ("trap 'echo bye $?' EXIT; exit 300", "bye 44\n", 44),
        ("sleep 100 & kill $!; wait $!; echo $?; (exit 3) & wait $!", "143\n", 3),
        ("eval 'a=1; echo $a'; echo 'b=2' >f; . ./f; echo $b", "1\n2\n"),
        ("trap 'echo a; exit' EXIT; exit 3", "a\n", 3),
        ("set -u; echo >$nope; echo after", "", 2),
        ("x=1.5; echo $((x + 1)); echo after", "", 2),
        ("no-such-program", "", 127),
        ("if then", "", 2),
        ("exec echo a; echo b", "a\n"),
    ])

def test_redirections_and_files():
    check([
        ("echo a >f; echo b >>f; cat <f; { echo c; echo d >&2; } 2>&1 >/dev/null", "a\nb\nd\n"),
        ("exec 3>f; echo a >&3; exec 3>&-; cat f", "a\n"),
        ("printf 'a b c\\nd' | { read x y; read z; echo \"$? $x|$y|$z\"; }", "1 a|b c|d\n"),
        ("mkdir -p a/b; touch a/b/f; cp a/b/f a/g; mv a/g a/h; ls a; rm -r a; ls; test -e a", "b\nh\n", 1),
        ("cat nope; echo $?; rm nope; echo $?; rm -f nope; echo $?; mkdir a/b; echo $?; cd nope", "1\n1\n0\n1\n", 2),
        ("echo 'echo ran $1' >s; ./s; echo $?; chmod +x s; ./s it", "126\nran it\n"),
        (": >e; echo x >f; mkdir d; for t in '-s e' '-s f' '-f d' '-d d' '1 -lt 2' 'a != a' '! -z a'; do test $t; printf $?; done", "1010010"),
        ('touch f; rm -rf ""; mv f nodir/ || cp f nodir/ || mkdir -p "" || cat "" || ls', "f\n"),
        ("command -v cd; command -v nope || echo none; cd /etc; pwd -P", "cd\nnone\n/etc\n"),
    ])

def test_text_programs():
    check([
        ("seq 5 | head -n 2; seq 5 | tail -n 1; seq 2 2 6 | tail -n +3; printf abcdef | head -c 3", "1\n2\n5\n6\nabc"),
        ("yes | head -n 1; head -c 100000 /dev/zero | wc -c; printf 'a b\\nc' | wc -l; echo a b | wc -w", "y\n100000\n1\n2\n"),
        ("printf 'b\\na\\nb\\n' | sort -u; echo a:b:c | cut -d: -f2; echo t | tee f; cat f", "a\nb\nb\nt\nt\n"),
        ("seq 12 | grep -c 1; seq 3 | grep -v 2; echo 'a+b' | grep 'a+b'; echo AB | grep -Ei '^(a|c)b$'; seq 3 | grep -q 9", "4\n1\n3\na+b\nAB\n", 1),
        (r"printf '%s=%03d %5s|%-3s|%x\n' a 7 r l 255; echo -n a; echo -e 'b\tc'; echo 'd\te'", "a=007     r|l  |ff\nab\tc\nd\\te\n"),
        ("printf '10 a\\n9 b\\n-1\\n' | sort -rn; echo 'a ab' | grep -cw a; echo ab | grep -w a", "10 a\n9 b\n-1\n1\n", 1),
        ("env A=1 env | grep ^A=; id -u; uname", "A=1\n0\nLinux\n"),
    ])
