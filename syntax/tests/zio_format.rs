use autolive_syntax::zio::{Form, format, indentation, lower, parse};
use autolive_syntax::{Edit, MAX_DEPTH};

/// Laid out already.
const SAMPLE: &str = r#";; Header.

(require :geo.shapes
         :as g)

(defmacro twice [& body]
  `(do ~@body
       ~@body))

;; Doc.
(defn ^Float mean [xs
                   ^Integer n]
  (let [total (reduce +
                      0.0
                      xs)
        limits {:low 0, :high 9
                :tags #{a
                        b}}]
    ; own line
    (cond ((zero? n)
           "é" 0.0)    ; lined up
          (else
           (twice (log "a
  b" #\( #\space)
             (println
               ~ @x))))))

(restart-case (risky)
  (retry (n)
    '(one two
      (three four
       five))))
((fn [x]
   x)
 #(1
   2)
)
"#;

fn forms(text: &str) -> Vec<Form> {
    parse(text).root().nodes().map(|node| lower(node).0).collect()
}

#[track_caller]
fn formatted(text: &str) -> String {
    let result = Edit::apply(text, &format(text).unwrap_or_else(|error| panic!("{error:?} in {text:?}")));
    assert_eq!(format(&result), Ok(Vec::new()), "{text:?} became {result:?}");
    assert_eq!(forms(&result), forms(text));
    result
}

#[test]
fn indentation_follows_the_form() {
    let keeps = |line: &&str| line.starts_with("  b\"");
    for indent in ["", "\t   "] {
        let moved = SAMPLE.lines().map(|line| match keeps(&line) {
            true => format!("{line}\n"),
            false => format!("{indent}{}\n", line.trim_start()),
        });
        assert_eq!(formatted(&moved.collect::<String>()), SAMPLE);
    }
}

#[test]
fn a_line_that_is_being_typed_is_indented_as_the_formatter_would() {
    let mut start = 0;
    for line in SAMPLE.split_inclusive('\n') {
        let code = line.trim_start();
        if !code.is_empty() && !code.starts_with(')') {
            let expected = (!code.starts_with("b\"")).then_some(line.len() - code.len());
            assert_eq!(indentation(&SAMPLE[..start]), expected, "{line}");
        }
        start += line.len();
    }
}

#[test]
fn forms_on_a_line_are_one_space_apart() {
    assert_eq!(formatted("( f  ' a(b)[ 1 ,2 ]\"s\"^T  x );c  "), "(f 'a (b) [1, 2] \"s\" ^T x) ;c\n");
    assert_eq!(formatted("\n\n(\n\na\n\n\n\nb\n\n)\n\n\n"), "(\n  a\n\n  b\n)\n");
}

#[test]
fn a_doc_comment_does_not_become_the_header_or_join_another() {
    assert_eq!(
        formatted("\n\n;; Of a.\n (def a 1)\n;; Loose.\n\n\n(def b 2)"),
        "\n;; Of a.\n(def a 1)\n;; Loose.\n\n(def b 2)\n"
    );
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    for (text, end) in [SAMPLE, " (a\nb)\n", "\n \n", ""].into_iter().flat_map(|text| [(text, "\r\n"), (text, "\r")]) {
        let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', end));
        assert_eq!(formatted(&saved(text)), saved(&formatted(text)));
    }
}

#[test]
fn what_cannot_be_kept_is_refused() {
    assert_eq!(format("(a  b").unwrap_err().message, "this `(` has no closing `)`");
    assert!(format("#\\\r \n").unwrap_err().message.starts_with("formatting would change the meaning"));
}

#[test]
fn the_deepest_form_is_laid_out() {
    let [openers, closers] = ["(", ")"].map(|bracket| bracket.repeat(MAX_DEPTH as usize));
    let format = move || assert_eq!(formatted(&format!("{openers} x{closers}")), format!("{openers}x{closers}\n"));
    std::thread::Builder::new().stack_size(16 << 20).spawn(format).unwrap().join().unwrap();
}

#[test]
fn any_text_that_parses_is_laid_out_with_nothing_else_changed() {
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    let gaps = ["", "  ", "\t", "\n", "\n\n\n      ", " ; c\n", ",", "\n, ", "\r\n ", "\u{a0}", "\u{feff}"];
    let pieces: Vec<_> = "(|)|(|)|[|]|#{|}|'|~|@|^T|let|a|:k|#\\ |#\\\n|\"\n\"".split('|').chain(gaps).collect();
    let visible = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "");
    for round in 0..20_000 {
        let mut gap = || if random.u8(..10) == 0 { random.choice(gaps).unwrap() } else { " " };
        let text: String = match round % 40 {
            0 => SAMPLE.split(' ').flat_map(|word| [word, gap()]).collect(),
            _ => (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect(),
        };
        if parse(&text).errors.is_empty() {
            assert_eq!(visible(&formatted(&text)), visible(&text));
            parsed += 1;
        }
    }
    assert!(parsed > 4000, "{parsed}");
}
