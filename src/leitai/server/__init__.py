"""The HTTP API and the web app. Routes only translate between HTTP and the domain packages."""
