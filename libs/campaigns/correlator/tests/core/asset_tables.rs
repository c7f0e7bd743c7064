use spoor_correlator::parse_assets;
use spoor_text::name_of;

fn read(table: &str) -> Result<Vec<String>, String> {
    let mut lines = Vec::new();
    for asset in parse_assets(table.as_bytes())?.assets {
        let protected = if asset.protected { "protected" } else { "-" };
        lines.push(format!(
            "{} {} {} {} {protected}",
            asset.range,
            asset.name,
            asset.owner,
            name_of(asset.criticality)
        ));
    }
    Ok(lines)
}

#[test]
fn protection_is_read_under_the_headings_and_values_that_people_write() {
    let headings = ["Protected (Y/N)", "Protected? [yes or no]", "PROTECTED_YN", "Is protected", "Don't isolate (x)"];
    let answers =
        [("Y", "N"), ("TRUE", "FALSE"), ("x", ""), ("✓", "-"), ("1.0", "0.0"), ("Protected", "Not protected")];
    for heading in headings {
        for (yes, no) in answers {
            let assets = read(&format!("IP;{heading}\n10.0.0.1;{yes}\n10.0.0.2;{no}")).unwrap();
            assert_eq!(assets, ["10.0.0.1/32   normal protected", "10.0.0.2/32   normal -"], "{heading} {yes}");
        }
    }
}

#[test]
fn an_export_with_several_addresses_and_a_subnet_describes_only_its_hosts() {
    let table = "Network (main office)\n\n\
        Device,IPv4 Address,IPv6 Address,Subnet,Owner (team),Business criticality,Endpoint protection,Protected\n\
        dc01,\"10.0.0.1, 10.0.0.2\",fd00::1,10.0.0.0/24, \"Smith, Jo\",Very high,Defender,yes\n\
        guests,,,10.0.8.0/24,,Med,,\n\
        phones,10.0.9.4 - 10.0.9.7,,,,,,no";
    let expected = [
        "10.0.0.1/32 dc01 Smith, Jo critical protected",
        "10.0.0.2/32 dc01 Smith, Jo critical protected",
        "fd00::1/128 dc01 Smith, Jo critical protected",
        "10.0.8.0/24 guests  normal -",
        "10.0.9.4/30 phones  normal -",
    ];
    assert_eq!(read(table).unwrap(), expected);
    assert_eq!(parse_assets(table.as_bytes()).unwrap().ignored_columns, ["Endpoint protection"]);
}

#[test]
fn what_is_unclear_is_refused_with_its_cause() {
    for (table, cause) in [
        ("ip,Can isolate\n10.0.0.1,no", "line 1 of the asset list: the column \"Can isolate\""),
        ("ip,Protected (by antivirus)\n10.0.0.1,no", "the column \"Protected (by antivirus)\""),
        ("ip,Not protected\n10.0.0.1,no", "the column \"Not protected\""),
        ("ip,Portected\n10.0.0.1,yes", "the column \"Portected\""),
        ("ip,Geschützt\n10.0.0.1,ja", "the column \"Geschützt\""),
        ("ip,Protected\n10.0.0.1,tbd", "line 2 of the asset list: Protected is \"tbd\""),
        ("ip,criticality\n10.0.0.1,1", "expected low, normal, high or critical"),
        ("ip,site\n10.0.0.1,London", "rename a column of places"),
        ("ip,name,protected\n10.0.0.1,a,,yes", "more cells than the header"),
        ("ip,name\n10.0.0.1,\"a\n10.0.0.2,b\n10.0.0.3,19\"", "line 2 has a quote that runs on"),
    ] {
        let refusal = read(table).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(read("ip,protocol,container,project\n10.0.0.1,tcp,web,x").is_ok());
}

#[test]
fn a_short_row_is_refused_only_if_its_protection_may_have_slipped() {
    for table in [
        "address,name,owner,protected\n10.0.0.1,dc01,yes",
        "address,name,owner,protected\n10.0.0.1,x\n10.0.0.2,pc,Jo,no",
        "ip,owner,protected,backed up\n10.0.0.1,yes,no",
        "ip,backed up,protected\n10.0.0.1,yes\n10.0.0.2,no,no\n10.0.0.3,no,",
    ] {
        let refusal = read(table).unwrap_err();
        assert!(refusal.starts_with("line 2 of the asset list: it has fewer cells"), "{refusal}");
    }
    for table in [
        "address,name,owner,protected\n10.0.0.1,pc\n10.0.0.2,pc,Jo\n10.0.0.3",
        "ip,backed up,protected,notes\n10.0.0.1,yes,yes",
        "ip,backed up,protected\n10.0.0.1,yes\n10.0.0.2,no,yes",
        "ip,site,protected\n10.0.0.1,1\n10.0.0.2,7,yes",
        "ip,backed up,name,protected\n10.0.0.1,yes,pc",
    ] {
        assert!(read(table).is_ok(), "{table}");
    }
}
