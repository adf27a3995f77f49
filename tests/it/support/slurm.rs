//! A real one-node Slurm on loopback, which ends with the test.

use std::net::TcpListener;

use super::{Running, Sandbox, wait_until};

pub struct Slurm {
    _daemons: Vec<Running>,
}

impl Sandbox {
    pub fn with_slurm(self) -> (Sandbox, Slurm) {
        let dir = self.top.join("slurm").display().to_string();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let user = self.sh("id -un");
        let settings = format!(
            "ClusterName=test\n\
             SlurmctldHost=localhost(127.0.0.1)\n\
             SlurmctldPort={controller}\n\
             SlurmdPort={node}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\n\
             SlurmUser={user}\n\
             SlurmdUser={user}\n\
             AuthInfo=socket={dir}/munge.socket\n\
             StateSaveLocation={dir}/state\n\
             SlurmdSpoolDir={dir}/spool\n\
             SlurmctldPidFile={dir}/controller.pid\n\
             SlurmdPidFile={dir}/node.pid\n\
             ProctrackType=proctrack/linuxproc\n\
             TaskPlugin=task/none\n\
             MpiDefault=none\n\
             SlurmdParameters=config_overrides\n\
             SelectType=select/cons_tres\n\
             SelectTypeParameters=CR_CPU\n\
             KillWait=10\n\
             ReturnToService=2\n\
             NodeName=node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=2\n\
             PartitionName=all Nodes=node Default=YES State=UP\n"
        );
        self.write("../slurm/slurm.conf", settings);
        let sandbox = self.with("SLURM_CONF", format!("{dir}/slurm.conf"));
        sandbox.sh("cd ../slurm; mkdir state spool; head -c 128 /dev/urandom > key; chmod 600 key");
        let start = |line: &str| {
            Running::start(
                sandbox.command("sh").args(["-c", &format!("PATH=$PATH:/usr/sbin exec {line}")]),
            )
        };
        let mut daemons = vec![start(&format!(
            "munged -F -f --key-file={dir}/key --socket={dir}/munge.socket \
             --pid-file={dir}/munge.pid --seed-file={dir}/seed"
        ))];
        let is_up = |daemons: &[Running], is_ready: &dyn Fn() -> bool| {
            wait_until("Slurm to start", || {
                daemons.iter().for_each(|daemon| {
                    assert!(
                        !daemon.has_ended(),
                        "scripts/test.sh installs Slurm: {}",
                        daemon.output_so_far()
                    )
                });
                is_ready()
            });
        };
        is_up(&daemons, &|| sandbox.has("../slurm/munge.socket"));
        daemons.extend([start("slurmctld -D"), start("slurmd -D -N node")]);
        is_up(&daemons, &|| sandbox.bash("sinfo -h -o %t").stdout.trim() == "idle");
        (sandbox, Slurm { _daemons: daemons })
    }
}
