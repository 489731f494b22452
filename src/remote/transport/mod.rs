//! Transports: the programs that run a script somewhere else, and what their failures mean.
//!
//! A transport knows nothing of myco's protocol, and any of them can be started in the shell that
//! another has opened.

mod remote_command;
mod ssh;
mod sudo;

use anyhow::{Result, ensure};

pub use self::ssh::Ssh;
pub use self::sudo::{PASSWORD_CUE, Password, Sudo, wants_password};
use super::failure::Problem;
use crate::base::text;
use crate::rpc::LastWords;

#[derive(Debug, Clone)]
pub enum Transport {
    Ssh(Ssh),
    /// With docker or podman.
    Container {
        engine: Engine,
        name: String,
    },
    Pod {
        namespace: String,
        pod: String,
        container: Option<String>,
    },
    /// A new step in a Slurm allocation.
    Allocation {
        job_id: String,
    },
    Sudo(Sudo),
    /// A prefix from the user's settings. An empty one leads to this machine.
    Command(Vec<String>),
}

/// A program that runs containers, pods or allocations. Its name is a part of their host names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Docker,
    Podman,
    Kubernetes,
    Slurm,
}

impl Transport {
    /// The program and arguments that run `command` at the far end, with its input and output
    /// passed through unchanged.
    pub fn arguments(&self, command: &[&str]) -> Vec<String> {
        let prefix = match self {
            Self::Ssh(ssh) => return ssh.arguments(command),
            // Without `-i` no input arrives, and a terminal (`-t`) would mangle it.
            Self::Container { engine, name } => vec![engine.client(), "exec", "-i", name],
            Self::Pod { namespace, pod, container } => {
                let mut prefix = vec!["kubectl", "-n", namespace, "exec", "-i", pod];
                if let Some(container) = container {
                    prefix.extend(["-c", container]);
                }
                prefix.push("--");
                prefix
            }
            // Without `--overlap` the step waits for CPUs that the job is using, and without `-u`
            // srun holds back output until a line is complete.
            Self::Allocation { job_id } => vec!["srun", "--jobid", job_id, "--overlap", "-u", "-N1", "-n1"],
            Self::Sudo(_) => vec!["sudo"],
            Self::Command(prefix) => prefix.iter().map(String::as_str).collect(),
        };
        prefix.iter().chain(command).map(|word| word.to_string()).collect()
    }

    /// The program could not be found `place`, which is "here" or "on HOST".
    pub fn missing_client(&self, place: &str) -> Problem {
        match self {
            Self::Ssh(_) => Problem::new(
                "cannot connect: ssh cannot be started",
                "Install the OpenSSH client, so that `ssh` is on PATH",
            ),
            Self::Container { engine, .. } => engine.missing_client(place),
            Self::Pod { .. } => Engine::Kubernetes.missing_client(place),
            Self::Allocation { .. } => Engine::Slurm.missing_client(place),
            Self::Sudo(_) => Problem::new(
                format!("`sudo` is not installed {place}"),
                "Install it. Where the login is root already, leave `/sudo` out",
            ),
            Self::Command(prefix) => Problem::new(
                format!("`{}` is not installed {place}", prefix.first().map_or("sh", String::as_str)),
                "Install it, or correct `command` in this host's [hosts] entry",
            ),
        }
    }

    /// The program ended before a shell answered at the far end. `parent` is the name of the host
    /// that it ran on and a slash, or empty for this machine.
    pub fn explain(&self, last: &LastWords, parent: &str) -> Problem {
        // docker, kubectl and srun exit with 1 for nearly everything, so only their words tell.
        let stderr = last.stderr.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
        let look =
            |engine: Engine| format!("The host `{parent}{}/` lists those that are running", engine.name());
        match self {
            Self::Ssh(ssh) => ssh.explain(last),
            Self::Sudo(sudo) => sudo.explain(last),
            Self::Container { .. } | Self::Pod { .. } if says(&["executable file"]) => Problem::new(
                "it has no `sh`, which myco needs",
                "Use an image that has a shell, or look at it from outside",
            ),
            Self::Container { engine, name } if says(&["no such container", "no container with"]) => {
                Problem::new(format!("there is no container `{name}`"), look(*engine))
            }
            Self::Container { engine, name }
                if says(&["not running", "on running containers", "is paused"]) =>
            {
                Problem::new(format!("the container `{name}` is not running"), look(*engine))
            }
            Self::Container { engine, name } => Problem::new(
                format!("{} cannot enter the container", engine.client()),
                format!("`{} exec {name} true` must work", engine.client()),
            ),
            Self::Pod { .. } if says(&["notfound", "not found", "is not valid for pod"]) => {
                Problem::new("there is no such pod or container", look(Engine::Kubernetes))
            }
            Self::Pod { namespace, pod, .. } => Problem::new(
                "kubectl cannot enter the pod",
                format!("`kubectl -n {namespace} exec {pod} -- true` must work in the current context"),
            ),
            // Even an idle cluster takes up to three seconds to start what was just submitted.
            Self::Allocation { job_id } if says(&["pending"]) => Problem::that_may_pass(
                format!("the allocation {job_id} is still pending"),
                format!("Try again once `squeue -j {job_id}` shows it running"),
            ),
            Self::Allocation { job_id } if says(&["invalid job id", "expired", "already complet"]) => {
                Problem::new(format!("there is no running allocation {job_id}"), look(Engine::Slurm))
            }
            Self::Allocation { job_id } => Problem::new(
                "srun cannot start a step in the allocation",
                format!("`srun --jobid {job_id} --overlap true` must work"),
            ),
            Self::Command(prefix) => Problem::new(
                "its command ended before a shell answered",
                format!("`{} sh -c true` must work, and pass its input on", prefix.join(" ")),
            ),
        }
    }

    /// What to try when the far end stays silent.
    pub fn remedy_for_silence(&self) -> String {
        match self {
            Self::Ssh(ssh) => ssh.remedy_for_silence(),
            _ => format!(
                "Try `{}`. If it works but slowly, raise attach_timeout_secs",
                self.arguments(&["true"]).join(" ")
            ),
        }
    }
}

impl Engine {
    pub const ALL: [Self; 4] = [Self::Docker, Self::Podman, Self::Kubernetes, Self::Slurm];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Kubernetes => "k8s",
            Self::Slurm => "slurm",
        }
    }

    pub fn client(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
            Self::Kubernetes => "kubectl",
            Self::Slurm => "srun",
        }
    }

    /// How its hosts are named.
    pub fn form(self) -> &'static str {
        match self {
            Self::Docker => "docker/NAME",
            Self::Podman => "podman/NAME",
            Self::Kubernetes => "k8s/NAMESPACE/POD[/CONTAINER]",
            Self::Slurm => "slurm/JOBID",
        }
    }

    /// The transport to what `parts` name. They are the parts of a host's name after the engine's.
    pub fn transport(self, parts: &[&str]) -> Result<Transport> {
        for part in parts {
            // A leading dash would make an option of it.
            let is_plain = part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-+".contains(letter));
            ensure!(is_plain, "`{}` cannot be a part of {}", text::one_line(part, 80), self.form());
        }
        Ok(match (self, parts) {
            (Self::Docker | Self::Podman, [name]) => {
                Transport::Container { engine: self, name: name.to_string() }
            }
            (Self::Kubernetes, [namespace, pod, container @ ..]) if container.len() <= 1 => Transport::Pod {
                namespace: namespace.to_string(),
                pod: pod.to_string(),
                container: container.first().map(|name| name.to_string()),
            },
            (Self::Slurm, [job_id]) if job_id.starts_with(|first: char| first.is_ascii_digit()) => {
                Transport::Allocation { job_id: job_id.to_string() }
            }
            _ => anyhow::bail!("such a host is written {}", self.form()),
        })
    }

    /// A script that prints a line for each thing that it runs, beginning with the rest of its name.
    pub fn listing_script(self) -> String {
        match self {
            Self::Docker | Self::Podman => {
                format!("{} ps --format '{{{{.Names}}}} ({{{{.Image}}}}, {{{{.Status}}}})'", self.client())
            }
            Self::Kubernetes => {
                let each_pod = r#"{.metadata.namespace}/{.metadata.name} ({.status.phase}; containers: {.spec.containers[*].name}){"\n"}"#;
                let format = format!("-o 'jsonpath={{range .items[*]}}{each_pod}{{end}}'");
                // Many users may list only their own namespace.
                format!("kubectl get pods --all-namespaces {format} 2>/dev/null || kubectl get pods {format}")
            }
            Self::Slurm => "squeue -h -u \"$(id -u)\" -o '%A (%j, %T, %R)'".into(),
        }
    }

    pub fn missing_client(self, place: &str) -> Problem {
        Problem::new(
            format!("`{}` is not installed {place}", self.client()),
            format!("Put it on PATH, or go through a host that has it: HOST/{}", self.form()),
        )
    }
}
