#!/bin/sh
ln -s ../notes/plans.txt status.txt
