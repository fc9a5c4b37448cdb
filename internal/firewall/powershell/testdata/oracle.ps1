# Parses each text of a JSON array, and prints whether it is valid, and its commands. It runs none of them.
using namespace System.Management.Automation.Language
param($File)

function Get-Word($element) {
    if ($element -is [StringConstantExpressionAst]) { $element.Value } else { $element.Extent.Text }
}

$results = foreach ($text in Get-Content -Raw -LiteralPath $File | ConvertFrom-Json) {
    $errors = $null
    $tree = [Parser]::ParseInput($text, [ref]$null, [ref]$errors)
    $commands = @($tree.FindAll({ $args[0] -is [CommandAst] }, $true) | ForEach-Object {
            , @($_.CommandElements | ForEach-Object { Get-Word $_ })
        })
    @{ Valid = $errors.Count -eq 0; Commands = $commands }
}
ConvertTo-Json -InputObject @($results) -Depth 5 -Compress -EscapeHandling EscapeNonAscii
