use super::{Session, options::Prefix, output};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the commands
    #[arg(long, default_value = "sh")]
    shell: Shell,
    #[command(flatten)]
    prefix: Prefix,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    /// eval "$(rocbuild env)"
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    /// rocbuild env --shell fish | source
    Fish,
}

impl Shell {
    fn quote(self, text: &str) -> String {
        match self {
            Self::Sh => format!("'{}'", text.replace('\'', r"'\''")),
            Self::Fish => format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'")),
        }
    }

    fn set(self, name: &str, value: &str) -> String {
        match self {
            Self::Sh => format!("export {name}={}\n", self.quote(value)),
            Self::Fish => format!("set -gx {name} {}\n", self.quote(value)),
        }
    }

    fn prepend(self, name: &str, entries: &[String]) -> String {
        let front = self.quote(&entries.join(":"));
        match self {
            Self::Sh => format!("export {name}={front}\"${{{name}:+:${name}}}\"\n"),
            Self::Fish => format!("set -gx --path {name} {front} ${name}\n"),
        }
    }
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let environment = args.prefix.environment(session)?;
    let activation = environment.activation()?;
    let vars = activation
        .vars
        .iter()
        .map(|(name, value)| args.shell.set(name, value));
    let paths = activation
        .paths
        .iter()
        .map(|(name, entries)| args.shell.prepend(name, entries));
    output::either(session, &activation, vars.chain(paths).collect::<String>())
}
