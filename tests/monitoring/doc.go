// Package monitoring tests the Grafana dashboard and the Prometheus alert rules in deploy.
package monitoring
