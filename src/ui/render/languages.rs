//! What the highlighter knows of each language.

pub struct Language {
    /// The names that code fences use and the extensions of files, with spaces between.
    names: &'static str,
    /// With spaces between.
    keywords: &'static str,
    ignores_case: bool,
    pub line_comments: &'static [&'static str],
    /// The start and the end of each kind.
    pub block_comments: &'static [(&'static str, &'static str)],
    /// The marks around strings that may span lines.
    pub long_strings: &'static [&'static str],
    pub has_single_quoted_strings: bool,
}

const LIKE_C: Language = Language {
    names: "",
    keywords: "",
    ignores_case: false,
    line_comments: &["//"],
    block_comments: &[("/*", "*/")],
    long_strings: &[],
    has_single_quoted_strings: false,
};

const LIKE_SHELL: Language =
    Language { line_comments: &["#"], block_comments: &[], has_single_quoted_strings: true, ..LIKE_C };

const LANGUAGES: &[Language] = &[
    Language {
        names: "rust rs",
        keywords: "as async await break const continue crate dyn else enum extern false fn for if impl in let \
                   loop match mod move mut pub ref return self Self static struct super trait true type unsafe \
                   use where while",
        ..LIKE_C
    },
    Language {
        names: "python python3 py pyi",
        keywords: "and as assert async await break class continue def del elif else except False finally for \
                   from global if import in is lambda None nonlocal not or pass raise return True try while \
                   with yield",
        long_strings: &["\"\"\"", "'''"],
        ..LIKE_SHELL
    },
    Language {
        names: "javascript typescript js jsx mjs cjs ts tsx",
        keywords: "as async await break case catch class const continue default delete do else enum export \
                   extends false finally for from function if implements import in instanceof interface let new \
                   null of private public readonly return static super switch this throw true try type typeof \
                   undefined var void while yield",
        long_strings: &["`"],
        has_single_quoted_strings: true,
        ..LIKE_C
    },
    Language {
        names: "go golang",
        keywords: "break case chan const continue default defer else fallthrough false for func go goto if \
                   import interface map nil package range return select struct switch true type var",
        long_strings: &["`"],
        ..LIKE_C
    },
    Language {
        names: "c h c++ cpp cc cxx hpp cu cuda",
        keywords: "auto bool break case catch char class const constexpr continue default define delete do double \
                   else endif enum extern false float for goto if ifdef ifndef include inline int long namespace \
                   new nullptr private protected public return short sizeof static struct switch template this \
                   throw true try typedef typename union unsigned using virtual void volatile while",
        ..LIKE_C
    },
    Language {
        names: "java kotlin kt kts scala csharp cs swift dart",
        keywords: "abstract async await boolean break case catch class const continue def default do double else \
                   enum extends false final finally for fun func guard if implements import in int interface let \
                   long namespace new nil null object override package private protected public return static \
                   struct super switch this throw throws true try using val var void when while",
        long_strings: &["\"\"\""],
        ..LIKE_C
    },
    Language {
        names: "sh bash zsh shell makefile make mk",
        keywords: "case do done elif else esac exit export fi for function if in local return set then until while",
        ..LIKE_SHELL
    },
    Language {
        names: "ruby rb gemfile",
        keywords: "and begin break case class def do else elsif end ensure false for if in module next nil not or \
                   raise require rescue return self super then true unless until when while yield",
        ..LIKE_SHELL
    },
    Language {
        names: "php",
        keywords: "as break case catch class const continue echo else elseif extends false for foreach function if \
                   implements namespace new null private protected public return static switch throw true try \
                   use while",
        line_comments: &["//", "#"],
        has_single_quoted_strings: true,
        ..LIKE_C
    },
    Language {
        names: "lua",
        keywords: "and break do else elseif end false for function if in local nil not or repeat return then true \
                   until while",
        line_comments: &["--"],
        block_comments: &[("--[[", "]]")],
        ..LIKE_SHELL
    },
    Language {
        names: "sql",
        keywords: "add alter and as begin by case column commit create default delete distinct drop else end exists \
                   from group having in index inner insert into is join key left limit not null on or order \
                   primary references select set table then union unique update values when where with",
        ignores_case: true,
        line_comments: &["--"],
        has_single_quoted_strings: true,
        ..LIKE_C
    },
    Language {
        names: "dockerfile docker containerfile",
        keywords: "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL RUN USER VOLUME WORKDIR",
        ..LIKE_SHELL
    },
    Language { names: "toml yaml yml ini conf cfg nginx hcl tf", keywords: "true false null", ..LIKE_SHELL },
    Language { names: "json jsonc jsonl", keywords: "true false null", ..LIKE_C },
    Language { names: "css scss", line_comments: &[], has_single_quoted_strings: true, ..LIKE_C },
    Language { names: "html xml svg vue", line_comments: &[], block_comments: &[("<!--", "-->")], ..LIKE_C },
];

pub fn find(name: &str) -> Option<&'static Language> {
    LANGUAGES.iter().find(|language| language.names.split(' ').any(|own| own.eq_ignore_ascii_case(name)))
}

impl Language {
    pub fn has_keyword(&self, word: &str) -> bool {
        let is_word =
            |keyword: &str| keyword == word || (self.ignores_case && keyword.eq_ignore_ascii_case(word));
        self.keywords.split(' ').any(is_word)
    }
}
