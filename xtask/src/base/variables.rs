//! Reading this process's environment.

/// An environment variable; an empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Whether a variable only describes the user's session or their caches, and so changes no result.
pub fn describes_session(name: &str) -> bool {
    const PATTERNS: &str = "_ CLICOLOR* COLORTERM COLUMNS DISPLAY HOSTNAME LINES NO_COLOR OLDPWD PWD SHLVL STY TMPDIR \
        WINDOW* CARGO* *CCACHE_* DBUS_* GNOME_* ITERM_* KITTY_* KONSOLE_* SSH_* TERM* TMUX* VSCODE_* XDG_* XTASK_*";
    super::text::is_among(name, PATTERNS.split_whitespace())
}
