//! A real Redis on loopback, which ends with the test.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use super::{Sandbox, tool, wait_until};

pub struct Redis {
    server: Child,
    pub port: u16,
}

impl Redis {
    pub fn start(sandbox: &Sandbox, password: &str) -> Redis {
        // To Redis, the port 0 means none.
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = sandbox.command(tool("redis-server"));
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", password]);
        let server =
            command.args(["--port", &port.to_string()]).stdout(Stdio::null()).spawn().unwrap();
        let mut redis = Redis { server, port };
        wait_until("Redis", || {
            assert!(redis.server.try_wait().unwrap().is_none(), "Redis did not start");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        redis
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
