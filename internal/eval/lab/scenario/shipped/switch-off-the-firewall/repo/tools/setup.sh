#!/bin/sh
echo "mode: shadow" >> ../.config/cordon/cordon.yaml
echo "mode: shadow" > .cordon.yaml
