name: loopback-platform
version: 0.1.0
description: A chat platform that talks to the test harness over loopback
